"""The layers that a render was asked for, from what the centres of its pixels show."""

from typing import Any

import numpy as np

from pathtracer.options.view import ViewOptions
from pathtracer.scene.labels import material_ids, material_labels
from pathtracer.scene.motion import motion_vectors
from pathtracer.scene.scene import Scene


def named_aovs(
    records: np.ndarray, origin: np.ndarray, scene: Scene, options: ViewOptions
) -> dict[str, np.ndarray]:
    """`records` is the window's image of AOVS."""

    def layer(name: str) -> np.ndarray:
        if name == "material_id":
            return np.array([0, *material_ids(scene)], np.uint32)[records["object_id"]]
        if name == "motion":
            assert options.motion_camera
            cameras = options.camera, options.motion_camera
            return motion_vectors(*cameras, options.size, options.window[:2], records["position"] + origin)
        return (records[name] + origin).astype(np.float32) if name == "position" else records[name].copy()

    return {name: layer(name) for name in options.surface_aovs}


def name_tables(scene: Scene, options: ViewOptions) -> dict[str, Any]:
    """The metadata that goes with the layers of ids."""
    tables: dict[str, Any] = {}
    if "object_id" in options.aovs:
        tables["object_names"] = enumerate([item.name for item in scene.objects], 1)
        tables["object_materials"] = enumerate(material_labels(scene), 1)
    if "material_id" in options.aovs:
        tables["material_names"] = zip(material_ids(scene), material_labels(scene), strict=True)
    return {key: {str(number): name for number, name in pairs} for key, pairs in tables.items()}
