"""What a kernel is compiled for. Scenes with equal features share their kernels."""

from dataclasses import dataclass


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


@dataclass(frozen=True)
class Features:
    models: tuple[str, ...] = ("lambert",)
    ggx: bool = True
    beckmann: bool = False
    energy_preserving: bool = False
    extended: bool = False  # glTF's layers and transmission, thin walls, turned anisotropy, Mitsuba's Disney
    sheen: bool = False  # glTF's; this and the next imply `extended`
    iridescent: bool = False
    coated_emitters: bool = False
    bumped: bool = False
    textured: bool = False  # textures, normal maps, vertex colours or tangents
    tangents: bool = False
    mipmapped: bool = False
    filtered: bool = False  # some hits are rejected, by opacity or by back-face culling
    punctual_lights: bool = False
    environment_map: bool = False
    light_tree: bool = False
    light_layers: bool = False
    occlusion_only: bool = False
    baking: bool = False
    light_mapped: bool = False
    passes: Passes = Passes()
    # Of the BVH, where there is one.
    instanced: bool = False
    spheres: bool = False
    node_width: int = 0
    stack_size: int = 0  # in levels
    wave_width: int = 1

    @property
    def glossy(self) -> bool:
        return any(model not in ("lambert", "unlit") for model in self.models)

    @property
    def disney(self) -> bool:
        return "disney" in self.models

    @property
    def phong(self) -> bool:
        return "phong" in self.models or "blinn-phong" in self.models

    @property
    def albedo_tables(self) -> bool:
        return self.energy_preserving or "plastic" in self.models

    @property
    def transmissive(self) -> bool:
        return self.extended or self.disney or "glass" in self.models
