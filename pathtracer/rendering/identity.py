"""What an image depends on, beyond what the hash of its scene and its options tell."""

from pathtracer.analysis.digest import content_hash
from pathtracer.analysis.labels import material_ids
from pathtracer.analysis.sweep import camera_keys, swept
from pathtracer.options.path import Options
from pathtracer.packed.features import bsdf_hash
from pathtracer.rendering.aovs import name_tables
from pathtracer.scene.scene import Scene


def details_hash(scene: Scene, options: Options) -> str:
    """Covers a user's BSDF, the names and numbers in the layers of ids, and every key of what moves."""
    return content_hash(
        [
            bsdf_hash(item.material for item in scene.objects),
            name_tables(scene, options),
            material_ids(scene) if "material_id" in options.aovs else None,
            camera_keys(options.camera, options.shutter),
            swept(scene, options.shutter).hash if options.shutter and scene.has_motion else None,
        ]
    )
