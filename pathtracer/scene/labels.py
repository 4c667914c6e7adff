"""Numbers and names for objects and materials."""

from collections import Counter
from itertools import count

from pathtracer.scene.scene import Scene


def object_ids(scene: Scene) -> list[int]:
    """For each object. Those that have none count on from the largest that is given, or from 1."""
    spare = count(max((item.id or 0 for item in scene.objects), default=0) + 1)
    return [item.id or next(spare) for item in scene.objects]


def object_labels(scene: Scene) -> list[str]:
    """For each object, its name. One without a name is called by its id."""
    return [item.name or f"object {id_}" for item, id_ in zip(scene.objects, object_ids(scene), strict=True)]


def material_ids(scene: Scene) -> list[int]:
    """For each object. They count from 1, in the order of first use."""
    ids: dict[int, int] = {}
    return [ids.setdefault(id(item.material), len(ids) + 1) for item in scene.objects]


def material_labels(scene: Scene) -> list[str]:
    """For each object, its material's name. One without a name is called by its model and a number."""
    labels: dict[int, str] = {id(None): ""}
    unnamed: Counter[str] = Counter()
    for material in (item.material for item in scene.objects):
        if material is not None and id(material) not in labels:
            unnamed[material.model] += not material.name
            labels[id(material)] = material.name or f"{material.model} {unnamed[material.model]}"
    return [labels[id(item.material)] for item in scene.objects]
