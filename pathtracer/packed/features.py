"""What a kernel is compiled for, in groups that are each worked out in one place. Equal features share a kernel.

Kernel code tests a feature with `ti.static`, so that a scene pays only for those that it uses.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np

from pathtracer.bsdf.types import Models, parameter_layout
from pathtracer.compute.code_hash import hash_of_classes
from pathtracer.geometry.bvh import BvhFeatures
from pathtracer.options.raster import RasterOptions
from pathtracer.scene.lights import ProjectorLight
from pathtracer.scene.material import Material
from pathtracer.scene.materials import MODELS, Lambert, OpenPBR, model_of
from pathtracer.scene.scene import Scene


@dataclass(frozen=True)
class BsdfFeatures:
    """The models and lobes of the scene's materials. Each material names the flags that it needs in its `features`."""

    models: Models = (Lambert,)
    code_hash: str | None = None  # This covers the user's own models, whose constants are compiled in.
    glossy: bool = False  # Some model has more than the plain diffuse lobe.
    ggx: bool = False
    beckmann: bool = False
    transmissive: bool = False
    unlit: bool = False
    albedo_tables: bool = False
    energy_preserving: bool = False
    # This is for glTF's layers and transmission, thin walls, turned anisotropy and Mitsuba's Disney.
    # The next three imply it.
    extended: bool = False
    sheen: bool = False
    iridescent: bool = False
    translucent: bool = False
    coated_emitters: bool = False
    dispersive: bool = False
    null_panes: bool = False  # Some glass has `null_transmission`.
    mixed: bool = False
    layered: bool = False  # Some BSDF is estimated from a random `seed`.
    depth_limited: bool = False  # Some plastic has a `max_depth`.

    @classmethod
    def of(cls, materials: Sequence[Material]) -> Self:
        used = dict.fromkeys(model_of(type(part)) for material in materials for part in material.parts)
        models = [kind for kind in MODELS.values() if kind is Lambert or kind in used]
        custom = [kind for kind in used if kind.is_custom()]
        flags = set().union(*(material.features() for material in materials))
        flags |= {"transmissive"} if "extended" in flags else set()
        return cls((*models, *custom), bsdf_hash(materials), **dict.fromkeys(flags, True))

    @property
    def custom_models(self) -> Models:
        return tuple(kind for kind in self.models if kind.is_custom())

    @property
    def parameters(self) -> np.dtype:
        return parameter_layout(self.custom_models, OpenPBR in self.models)

    def with_layout_only(self) -> "BsdfFeatures":
        """Keeps only the models that move the fields of a material's record, for a kernel that shades nothing."""
        return BsdfFeatures((*[OpenPBR] * (OpenPBR in self.models), *self.custom_models), self.code_hash)


@dataclass(frozen=True)
class SurfaceFeatures:
    """What surfaces have besides their BSDFs. `pack_surfaces` works these out."""

    textured: bool = False  # Vertex colours and tangents count as textures too.
    tiled: bool = False  # Some texture is a sparse set of UDIM tiles.
    procedural: bool = False
    # Some opacity, emission or weight of a mix is procedural. Many places read these, and each takes time to compile.
    procedural_masks: bool = False
    # Some procedural texture has arithmetic, cells, or a rarer kind of noise.
    extended_patterns: bool = False
    tangents: bool = False
    bumped: bool = False
    mipmapped: bool = False
    light_mapped: bool = False
    alpha_tested: bool = False  # Some hits are rejected, by opacity or by culling.
    flagged: bool = False  # Some object has one of the flags in `layout`. This implies `alpha_tested`.
    panes: bool = False  # Shadow rays pass through some glass.
    additive_emitters: bool = False  # Rays pass through some emitters, and take their light.


@dataclass(frozen=True)
class LightFeatures:
    """The kinds of light. Only the path tracer has the last four, which `pack_lights` works out."""

    punctual: bool = False
    projectors: bool = False
    profiles: bool = False
    environment_map: bool = False
    tree: bool = False
    emission_trees: bool = False  # Some emitter is sampled by the brightness of its texture.
    moving_lights: bool = False  # Some punctual light moves while the shutter is open.
    glows: bool = False  # Some medium is sampled as a light, which counts as a punctual one.

    @classmethod
    def of(cls, scene: Scene, glows: bool = False, **others: bool) -> Self:
        projectors = any(isinstance(light, ProjectorLight) for light in scene.lights)
        profiles = any(getattr(light, "profile", None) for light in scene.lights)
        has_map = scene.environment is not None and scene.environment.radiance.size > 3
        return cls(bool(scene.lights) or glows, projectors, profiles, has_map, glows=glows, **others)

    @property
    def takes_four_numbers(self) -> bool:
        """Whether a light sample uses the `environment` pair of a vertex's random numbers."""
        return self.environment_map or self.tree or self.glows


@dataclass(frozen=True)
class MediaFeatures:
    """`SceneInteriors` works these out. Each of the others implies the first."""

    present: bool = False
    grids: bool = False
    scaled_grids: bool = False  # Some medium has an `emission_scale` or a `scattering_scale`.
    subsurface: bool = False
    lit: bool = False  # Light is sampled from within some medium.


@dataclass(frozen=True)
class PathFeatures:
    """The two parameters of `integrator.transport`, and what the options ask of it. `TracedScene` works these out."""

    source: Literal["camera", "light", "texel"] = "camera"
    visitor: Literal["lighting", "storing", "occlusion", "guides"] = "lighting"
    moving_camera: bool = False
    distorted: bool = False  # The camera is a fisheye, or has coefficients of distortion.
    probes_interior: bool = False  # Paths start in different solids or media, so each must find out its own.
    bidirectional: bool = False  # Paths are joined to the vertices of light paths.
    light_aovs: bool = False
    composited: bool = False  # There are holdouts or shadow catchers, or the background shows through glass.
    clamped: bool = False
    smooth_terminator: bool = False

    @property
    def from_light(self) -> bool:
        return self.source == "light"


@dataclass(frozen=True)
class Passes:
    """The rasterizer's techniques that have code of their own in its kernels."""

    shading: str = "phong"
    deferred: bool = False
    shadow_filter: str = "pcf"
    cascaded: bool = False
    screen_occlusion: bool = False
    weighted: bool = False
    parallax: bool = False
    ewa: bool = False
    skybox: bool = False
    fog: str = "none"

    @classmethod
    def of(cls, options: RasterOptions, has_fog: bool, is_blended: bool = False) -> Self:
        """Blended layers are always shaded forward."""
        return cls(
            shading=options.shading,
            deferred=options.pipeline == "deferred" and not is_blended,
            shadow_filter="pcf" if options.shadow_filter == "volumes" else options.shadow_filter,
            cascaded=options.cascades > 0,
            screen_occlusion=options.ao != "none",
            weighted=options.transparency == "weighted",
            parallax=options.parallax > 0,
            ewa=options.texture_filter == "ewa",
            skybox=options.skybox > 0,
            fog=options.fog if has_fog else "none",
        )


@dataclass(frozen=True)
class Features:
    bsdf: BsdfFeatures = BsdfFeatures()
    surface: SurfaceFeatures = SurfaceFeatures()
    lights: LightFeatures = LightFeatures()
    bvh: BvhFeatures = field(default_factory=BvhFeatures)
    media: MediaFeatures = MediaFeatures()
    paths: PathFeatures = PathFeatures()
    passes: Passes = Passes()

    @property
    def moves(self) -> bool:
        """Whether the light in the scene may change while the shutter is open. The camera does not count."""
        return self.bvh.moving or self.lights.moving_lights


def bsdf_hash(materials: Iterable[Material | None]) -> str | None:
    """Hashes the code of the users' own models, or returns None without any.

    It is found anew each time, since a constant may be reassigned.
    """
    kinds = dict.fromkeys(type(part) for material in filter(None, materials) for part in material.parts)
    custom = [kind for kind in kinds if kind.is_custom()]
    return hash_of_classes(custom) if custom else None
