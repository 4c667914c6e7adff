"""The programmable part of the rasterizer's shading."""

from typing import Any

from pathtracer.bsdf import scattering
from pathtracer.compute.records import View
from pathtracer.compute.types import (
    AttributesRef,
    CoordsRef,
    Direction3Ref,
    InteractionRef,
    LampRef,
    LightSampleRef,
    MaterialRef,
    Normal3,
    ScatteringRef,
    SceneRef,
    ShaderRef,
    ShadingPointRef,
    SpectrumRef,
    ValueRef,
    ti,
)
from pathtracer.packed import texture
from pathtracer.packed.pack_textures import TexturePacker


class Shader(View):
    """The hooks by which a subclass can shade in another way than the path tracer. These change nothing.

    The class is a constant of the shading kernels, which make an instance for each pixel. What a subclass reads from
    its `uniforms`, an array of words, can change from draw to draw with no new kernel. Its source must lie in a
    package that `compute.native.request` hashes.
    """

    # A subclass may replace the packing of textures, their lookup, and a material's response in each lobe.
    texture_packer = TexturePacker
    lookup = staticmethod(texture.lookup)
    respond = staticmethod(scattering.respond)

    def __init__(self, uniforms: Any) -> None:
        pass

    @ti.func
    def alter_material(self: ShaderRef, scene: SceneRef, coords: CoordsRef, values: ValueRef) -> None:
        """May change the words of a material's parameters, after its textures are applied."""

    @ti.func
    def alter_attributes(
        self: ShaderRef, scene: SceneRef, coords: CoordsRef, attributes: AttributesRef
    ) -> None:
        """May change the mesh's normal and tangent, before the shading frame is built from them."""

    @ti.func
    def horizon(self: ShaderRef, shaded: ShadingPointRef) -> Normal3:
        """Gives the normal of the plane from below which no light is reflected."""
        return shaded.normal

    @ti.func
    def alter_irradiance(
        self: ShaderRef, lamp: LampRef, light: LightSampleRef, irradiance: SpectrumRef
    ) -> None:
        """May change the light that arrives from one lamp, after its shadows."""

    @ti.func
    def alter_scattering(
        self: ShaderRef,
        vertex: InteractionRef,
        material: MaterialRef,
        incoming: Direction3Ref,
        found: ScatteringRef,
    ) -> None:
        """May change the BSDF times the cosine, for the light of one lamp."""
