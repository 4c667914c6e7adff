"""What a kernel is compiled for. Scenes with equal features share their kernels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pathtracer.bsdf.types import Models, parameter_layout
from pathtracer.compute.code_hash import hash_of_classes
from pathtracer.options.raster import RasterOptions
from pathtracer.scene.material import Material
from pathtracer.scene.materials import MODELS, Lambert, model_of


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
    faulty: bool = False  # see `bsdf.faults`

    @classmethod
    def of(cls, options: RasterOptions, has_fog: bool) -> Self:
        return cls(
            shading=options.shading,
            deferred=options.pipeline == "deferred",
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
    models: Models = (Lambert,)
    bsdf_code: str | None = None  # a hash of the user's own models, whose constants are compiled in
    glossy: bool = False  # some model has more than the plain diffuse lobe
    ggx: bool = False
    beckmann: bool = False
    transmissive: bool = False
    unlit: bool = False
    albedo_tables: bool = False
    energy_preserving: bool = False
    extended: bool = False  # glTF's layers and transmission, thin walls, turned anisotropy, Mitsuba's Disney
    sheen: bool = False  # glTF's; this and the next imply `extended`
    iridescent: bool = False
    translucent: bool = False  # diffuse transmission; it implies `extended` too
    coated_emitters: bool = False
    dispersive: bool = False
    panes: bool = False  # shadow rays pass through some objects
    null_panes: bool = False  # some glass has `null_transmission`
    additive_emitters: bool = False
    mixed: bool = False
    layered: bool = False  # some BSDF is estimated by a random walk
    depth_limited: bool = False  # some plastic has a `max_depth`
    bumped: bool = False
    textured: bool = False  # textures, normal maps, vertex colours or tangents
    tiled: bool = False  # some texture is a sparse set of UDIM tiles
    tangents: bool = False
    mipmapped: bool = False
    alpha_tested: bool = False  # some hits are rejected, by opacity or by culling
    flagged: bool = False  # some object departs from physics; it implies `alpha_tested`
    composited: bool = False  # see `integrator.mattes`
    clamped: bool = False
    moving_camera: bool = False
    punctual_lights: bool = False
    projectors: bool = False
    environment_map: bool = False
    light_tree: bool = False
    emission_trees: bool = False  # some emitter is sampled by the brightness of its texture
    media: bool = False
    grids: bool = False  # this and the next three imply `media`
    scaled_grids: bool = False  # some medium has an `emission_scale` or a `scattering_scale`
    subsurface: bool = False
    lit_media: bool = False  # light is sampled from within some medium
    light_aovs: bool = False
    occlusion_only: bool = False
    smooth_terminator: bool = False
    gathers_photons: bool = False
    emits_photons: bool = False
    baking: bool = False
    light_mapped: bool = False
    passes: Passes = Passes()
    # Of the BVH, where there is one.
    instanced: bool = False
    spheres: bool = False
    moving: bool = False  # this and the next imply `instanced`
    deforming: bool = False
    node_width: int = 0
    stack_size: int = 0  # in levels
    wave_width: int = 1

    @classmethod
    def of_materials(cls, materials: Sequence[Material], **others: Any) -> Self:
        used = dict.fromkeys(model_of(type(part)) for material in materials for part in material.parts)
        models = [kind for kind in MODELS.values() if kind is Lambert or kind in used]
        flags = set().union(*(material.features() for material in materials))
        flags |= {"transmissive"} if "extended" in flags else set()
        flags |= {
            "additive_emitters" for material in materials if material.additive_emission and material.emits
        }
        flags |= {"tiled" for material in materials for texture in material.textures if texture.tiles}
        others |= dict.fromkeys(flags, True)
        custom = [kind for kind in used if kind.is_custom()]
        return cls((*models, *custom), hash_of_classes(custom) if custom else None, **others)

    @property
    def custom_models(self) -> Models:
        return tuple(kind for kind in self.models if kind.is_custom())

    @property
    def parameters(self) -> np.dtype:
        return parameter_layout(self.custom_models)


def bsdf_hash(materials: Iterable[Material | None]) -> str | None:
    """None if no material is of a user's own class. It is found anew each time, since a constant may be reassigned."""
    kinds = dict.fromkeys(type(part) for material in filter(None, materials) for part in material.parts)
    custom = [kind for kind in kinds if kind.is_custom()]
    return hash_of_classes(custom) if custom else None
