"""The programmable part of the rasterizer's shading."""

from typing import Any

from pathtracer.bsdf import scattering
from pathtracer.bsdf.types import Scattering
from pathtracer.compute.records import View
from pathtracer.compute.types import (
    AlbedosRef,
    AttributesRef,
    CameraRef,
    CoordsRef,
    CornersRef,
    Direction3,
    Direction3Ref,
    DrawViewRef,
    InteractionRef,
    LampRef,
    LightingRef,
    LightSampleRef,
    MaterialRef,
    Normal3,
    PointRef,
    ResponseRef,
    SceneRef,
    ShaderRef,
    ShadingPointRef,
    Spectrum,
    SurfaceRef,
    ValueRef,
    i32,
    ti,
    vec2,
)
from pathtracer.packed import texture
from pathtracer.packed.pack_textures import TexturePacker
from pathtracer.raster.lighting.sky import sky_at, sky_light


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
    def alter_material(
        self: ShaderRef,
        view: DrawViewRef,
        corners: CornersRef,
        place: vec2,
        coords: CoordsRef,
        point: PointRef,
        values: ValueRef,
    ) -> None:
        """May change the words of a material's parameters, after its textures are applied."""

    @ti.func
    def alter_attributes(
        self: ShaderRef, scene: SceneRef, coords: CoordsRef, attributes: AttributesRef
    ) -> None:
        """May change the mesh's normal and tangent, before the shading frame is built from them."""

    @ti.func
    def alter_shading(
        self: ShaderRef,
        scene: SceneRef,
        coords: CoordsRef,
        point: PointRef,
        material: MaterialRef,
        direction: Direction3Ref,
        shaded: ShadingPointRef,
    ) -> None:
        """May change the shading normals and the emission of a point that is seen along `direction`."""

    @ti.func
    def horizon(self: ShaderRef, shaded: ShadingPointRef) -> Normal3:
        """Gives the normal of the plane from below which no light is reflected."""
        return shaded.normal

    @ti.func
    def to_viewer(self: ShaderRef, camera: CameraRef, direction: Direction3Ref) -> Direction3:
        return -direction

    @ti.func
    def alter_light(
        self: ShaderRef, scene: SceneRef, vertex: InteractionRef, lamp: LampRef, light: LightSampleRef
    ) -> None:
        """May change the light that arrives from one lamp, before its shadows."""

    @ti.func
    def scatter(
        self: ShaderRef,
        scene: SceneRef,
        vertex: InteractionRef,
        material: MaterialRef,
        surface: SurfaceRef,
        incoming: Direction3Ref,
        lit: AlbedosRef,
    ) -> Scattering:
        """Gives the BSDF times the cosine, for one lamp. `surface` is the vertex's, widened by the lamp's size."""
        return scattering.evaluate(scene, material, surface, vertex.outgoing, incoming, False, lit)

    @ti.func
    def needs_albedos(self: ShaderRef, lighting: LightingRef, material: MaterialRef) -> i32:
        """Tells whether `sky_light` reads its `albedos`, which are slow to find."""
        return lighting.contents.has_sky

    @ti.func
    def sky_light(
        self: ShaderRef,
        scene: SceneRef,
        lighting: LightingRef,
        vertex: InteractionRef,
        material: MaterialRef,
        albedos: ResponseRef,
    ) -> Spectrum:
        """Gives what the surface reflects of the sky, after its occlusion map."""
        return sky_light(scene, lighting, vertex, material, albedos) * material.occlusion

    @ti.func
    def background(self: ShaderRef, lighting: LightingRef, direction: Direction3Ref) -> Spectrum:
        return sky_at(lighting, 0, direction)
