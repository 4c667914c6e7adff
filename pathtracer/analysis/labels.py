"""Gives objects and materials their numbers and names."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

from pathtracer.analysis.copies import WrittenOut
from pathtracer.scene.scene import Object, Scene


def object_ids(scene: Scene) -> list[int]:
    """Returns each object's id. Those without one count on from the largest that is given, or from 1."""
    spare = count(max((item.id or 0 for item in scene.objects), default=0) + 1)
    ids: defaultdict[int, int] = defaultdict(lambda: next(spare))
    return [item.id or ids[first] for item, first in zip(scene.objects, first_parts(scene), strict=True)]


def first_parts(scene: Scene) -> list[int]:
    """Returns, for each object, the index of the first part of the model or node that it belongs to.

    Parts belong together if they have the same labels and transform. A repeated number begins another copy.
    An object's `instances` belong together even when they have been written out, and the first stands for them all.
    """
    firsts = list(range(len(scene.objects)))
    things: dict[tuple, dict[int, int]] = {}
    sources: dict[int, int] = {}
    for index, item in enumerate(scene.objects):
        if type(item) is WrittenOut and sources.setdefault(item.source, index) != index:
            firsts[index] = firsts[sources[item.source]]
        elif item.part is not None:
            key = item.id, item.name, item.class_id, item.class_name, item.placements(0).tobytes()
            if key not in things or item.part in things[key]:
                things[key] = {}
            things[key][item.part] = index
            firsts[index] = next(iter(things[key].values()))
    return firsts


def as_parts(objects: Sequence[Object]) -> list[Object]:
    """Numbers the objects that share a name as the parts of one thing."""
    sizes = Counter(item.name for item in objects)
    numbers: defaultdict[str, Iterator[int]] = defaultdict(count)
    return [item.replace(part=next(numbers[item.name])) if sizes[item.name] > 1 else item for item in objects]


def in_parts(scene: Scene) -> Scene:
    """Makes each part an object of its own, so that every automatic id stands for one material."""
    if all(item.part is None for item in scene.objects):
        return scene
    return scene.replace(objects=[item.model_copy(update={"part": None}) for item in scene.objects])


def object_labels(scene: Scene) -> list[str]:
    """Returns each object's name. One without a name is called by its id."""
    return [item.name or f"object {id_}" for item, id_ in zip(scene.objects, object_ids(scene), strict=True)]


def material_ids(scene: Scene) -> list[int]:
    """Returns the id of each object's material. The ids count from 1, in the order of first use."""
    ids: dict[int, int] = {}
    return [ids.setdefault(id(item.material), len(ids) + 1) for item in scene.objects]


def material_labels(scene: Scene) -> list[str]:
    """Returns the name of each object's material. One without a name is called by its model and a number."""
    labels: dict[int, str] = {id(None): ""}
    unnamed: Counter[str] = Counter()
    for material in (item.material for item in scene.objects):
        if material is not None and id(material) not in labels:
            unnamed[material.model] += not material.name
            labels[id(material)] = material.name or f"{material.model} {unnamed[material.model]}"
    return [labels[id(item.material)] for item in scene.objects]
