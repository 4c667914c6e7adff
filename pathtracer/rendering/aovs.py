"""Makes the layers that a render was asked for, from what the centres of its pixels show."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from pathtracer.analysis.copies import Copies
from pathtracer.analysis.labels import material_ids, material_labels, object_ids
from pathtracer.film.cryptomatte import manifests
from pathtracer.options.aovs import CRYPTOMATTE, MOTION_AOVS
from pathtracer.options.view import ViewOptions
from pathtracer.rendering.flow import Flow
from pathtracer.scene.scene import Scene

_IDS: dict[str, Callable[[Scene], list[int]]] = {
    "object_id": object_ids,
    "material_id": material_ids,
    "class_id": lambda scene: [item.class_id for item in scene.objects],
}
# Each of these entries of the header names the ids of a layer.
_NAME_TABLES: dict[str, tuple[str, Callable[[Scene], list[Any]]]] = {
    "object_names": ("object_id", lambda scene: [item.name for item in scene.objects]),
    "object_materials": ("object_id", material_labels),
    "material_names": ("material_id", material_labels),
    "class_names": ("class_id", lambda scene: [item.class_name for item in scene.objects]),
}


def named_aovs(
    records: np.ndarray, origin: np.ndarray, scene: Scene, options: ViewOptions
) -> dict[str, np.ndarray]:
    """`records` has an AOVS record for each pixel of the window, with positions relative to `origin`."""

    @functools.cache
    def flow(sign: int) -> Flow:
        return Flow(records, origin, scene, options, sign)

    def layer(name: str) -> np.ndarray:
        if name in _IDS:
            return Copies(scene.objects).table(_IDS[name](scene), np.uint32)[records["object_id"]]
        if name in MOTION_AOVS:
            found = flow(-1 if "backward" in name else 1)
            return found.occluded if name.endswith("occluded") else found.vectors
        if name == "camera_normal":
            return (records["normal"] @ options.camera.view_matrix()[:3, :3].T).astype(np.float32)
        return (records[name] + origin).astype(np.float32) if name == "position" else records[name].copy()

    return {name: layer(name) for name in options.surface_aovs}


def name_tables(scene: Scene, options: ViewOptions) -> dict[str, Any]:
    """Returns the metadata that names the ids in the layers. If objects share an id, the first gives its names."""
    tables: dict[str, Any] = {}
    for key, (layer, names_of) in _NAME_TABLES.items():
        if layer in options.aovs:
            tables[key] = {}
            for number, name in zip(_IDS[layer](scene), names_of(scene), strict=True):
                if number:
                    tables[key].setdefault(str(number), name)
    return tables | ({CRYPTOMATTE: manifests(scene)} if CRYPTOMATTE in options.aovs else {})
