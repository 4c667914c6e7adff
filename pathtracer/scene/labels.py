"""Numbers and names for materials."""

from collections import Counter

from pathtracer.scene.scene import Scene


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
