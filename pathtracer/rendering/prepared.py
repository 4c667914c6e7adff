"""A scene that is ready to be rendered, and the hashes by which its stored renders are recognised."""

from functools import cached_property, lru_cache, partial
from typing import Any

from pathtracer.analysis.defaults import has_light
from pathtracer.analysis.digest import content_hash, scene_hash
from pathtracer.analysis.labels import material_ids, material_labels, object_ids
from pathtracer.analysis.sweep import SweptScene, camera_keys, swept
from pathtracer.options.aovs import CRYPTOMATTE, MOTION_AOVS
from pathtracer.options.path import Options
from pathtracer.options.resolve import Source
from pathtracer.options.view import ViewOptions
from pathtracer.scene.scene import Scene

_LABEL_AOVS = {"object_id", "material_id", "class_id", CRYPTOMATTE}


class PreparedScene:
    """Holds a scene that `prepare` has returned, and what is worked out from it, so that neither is done again.

    A `Renderer` takes one in place of a scene, and then has no use for an environment, a stage or `allow`.
    """

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._swept = lru_cache(maxsize=1)(partial(swept, scene))

    def swept(self, shutter: float) -> SweptScene | None:
        """Returns what moves while the shutter is open, or None if there is no shutter or no motion."""
        return self._swept(shutter) if shutter and self.scene.has_motion else None

    @cached_property
    def _still_hash(self) -> str:
        return scene_hash(self.scene)

    def scene_hash(self, options: ViewOptions) -> str:
        """Returns the header's `scene_hash`, which also covers all that moves while the shutter is open."""
        shutter = options.shutter if isinstance(options, Options) else 0
        found = moving.hash if (moving := self.swept(shutter)) else self._still_hash
        poses = camera_keys(options.camera, shutter)
        return found if poses is None else content_hash([found, poses])

    def image_hash(self, options: Options, displace: int) -> str:
        """Hashes all that decides an image and its layers, except the integrator, which `auto` leaves open."""
        scene = self.scene
        # The name of a material can keep a scene from getting the default light, and names are not in its hash.
        parts: list[Any] = [self.scene_hash(options), has_light(scene), int(displace)]
        parts.append(options.model_copy(update={"integrator": "auto"}))
        if _LABEL_AOVS.intersection(options.aovs):
            parts += object_ids(scene), material_ids(scene), material_labels(scene)
            parts += [(item.name, item.class_id, item.class_name) for item in scene.objects]
            parts.append(scene.medium and scene.medium.name)
        if options.interval and set(MOTION_AOVS).intersection(options.aovs):
            for time in options.interval, -options.interval:
                parts += scene_hash(scene.at(time)), options.camera.at(time)
        return content_hash(parts)


Renderable = Source | PreparedScene
