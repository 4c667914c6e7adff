"""What a path carries from vertex to vertex, and what the stages hand each other at one vertex."""

from typing import Any

from pathtracer.bsdf.types import Albedos, Direction, Scattering
from pathtracer.compute.elementary import exp
from pathtracer.compute.records import struct_of
from pathtracer.compute.types import (
    Direction3,
    FeaturesRef,
    Lane,
    Normal3,
    PathRef,
    ScatteringRef,
    Spectrum,
    SpectrumRef,
    WaveRef,
    f32,
    i32,
    ti,
    u32,
    vec2,
)
from pathtracer.geometry.ray import Hit, Ray
from pathtracer.lights.environment import SkyPlace
from pathtracer.media.types import MEDIUM_PROPERTIES
from pathtracer.options.aovs import LIGHT_AOVS
from pathtracer.packed.interaction import SurfaceInteraction
from pathtracer.packed.point import Shape, SurfaceCoords
from pathtracer.packed.shading import Attributes, Shading
from pathtracer.sampling.sobol import Sampler, VertexNumbers

LightAovs: Any = ti.types.vector(3 * len(LIGHT_AOVS), f32)
# `rays.mattes` explains these. The path sees the background while it has no more bounces than the `clear` ones. `light`
# is what it has gathered since it was `caught`. It `differs` if it would not be the same without the objects.
# `through` and `behind` are channels of the film.
Matte: Any = ti.types.struct(
    clear=i32, caught=i32, light=Spectrum, differs=i32, through=Spectrum, behind=Spectrum
)
WITH_OBJECTS, WITHOUT_OBJECTS = 1, 2  # These are the values of `caught`.

PathState: Any = ti.types.struct(
    alive=i32,
    has_ray=i32,  # Its `ray` is still to be traced. A path without one waits at that ray's hit.
    sampler=Sampler,
    time=f32,  # This runs from 0 to 1 while the shutter is open.
    bounces=i32,
    ray=Ray,
    travelled=f32,  # A ray keeps its origin through thin walls and the boundaries of media, and has come this far.
    pdf=f32,  # This is the density of the ray's direction, or FAR if light sampling cannot give it.
    normal=Normal3,  # The ray's origin chose its light with this normal.
    unshadowed=i32,  # The ray gets the light of all that lies along it, whatever it hits.
    throughput=Spectrum,
    likelihood=f32,  # A sample finds the path so far this many times as often as it would without the pilot.
    is_last=i32,  # Its ray can hit nothing that adds to it.
    eta_scale=f32,  # This undoes the scaling of radiance by refraction.
    wavelength=f32,  # This is in nanometres once the path has met a dispersive surface, and 0 before.
    absorption=Spectrum,  # This is of the solid around the ray.
    solids=i32,  # The ray is within so many solids.
    from_camera=i32,  # The ray is the camera's, which passes hidden objects.
    has_scattered=i32,  # Some bounce was neither a mirror's nor smooth glass's.
    cell=i32,  # This is the address of the guide's cell around the ray's origin.
    light_pmf=i32,  # This is the address of the probabilities by which that origin chose its light.
    portal_probability=f32,  # This fraction of its light samples went through the portals.
    record=i32,  # On a pilot path this is the address of that origin's PILOT_VERTEX. It is negative on all others.
    radiance=Spectrum,
    alpha=f32,
    diffuse_fraction=Spectrum,  # This fraction of the first bounce was diffuse, which splits the light layers.
    layers=LightAovs,
    facing=Normal3,  # A denoiser's guide has this normal.
    matte=Matte,
)
# This is the medium that a path is in. The path `is_walking` anywhere within a subsurface material, and `enters` one at
# this vertex. `segments` counts its rays in media, and `collisions` its vertices there, of which `bounces` count among
# the path's.
PathMedium: Any = ti.types.struct(
    address=i32,
    properties=struct_of(MEDIUM_PROPERTIES),
    is_walking=i32,
    is_shadowless=i32,
    enters=i32,
    segments=i32,
    collisions=i32,
    bounces=i32,
    random=u32,
)

# If a ray passes its hit without scattering, this has the address of the INTERIOR there. Otherwise that is 0.
Crossing: Any = ti.types.struct(interior=i32, is_front=i32)
# At the surface of a solid, `absorption` is that beyond it. The path arrived within so many `solids`.
Boundary: Any = ti.types.struct(absorption=Spectrum, solids=i32)
# This light arrives if its shadow ray is clear.
DirectLight: Any = ti.types.struct(
    radiance=Spectrum, diffuse_fraction=Spectrum, ray=Ray, needs_ray=i32, hit=Hit
)
# `pdf` is the density with which light sampling finds a direction to the sky. The portals' `bin` gives a `part` of it.
SkyDensity: Any = ti.types.struct(pdf=f32, bin=i32, part=f32)
# This is the guide's part at a vertex. `node` is its cell's number in the tree. The cell's `table` replaces the diffuse
# lobe with that `probability`, and gave the `direction` if it was `used`. `change` is the derivative of the direction's
# density by that probability, and `bin` is its bin in the table. `by_portal` flags the lanes for each step that samples
# the sky through the portals.
Guiding: Any = ti.types.struct(
    node=i32,
    brightness=f32,
    least_shadow=f32,  # Roulette leaves the shadow ray at least this probability.
    table=i32,
    probability=f32,
    used=i32,
    direction=Direction3,
    patch=i32,  # This bright patch gave the direction. It is PATCHES if none did.
    patch_density=f32,
    needs_density=i32,
    change=f32,
    bin=i32,
    by_portal=i32,
    sky=SkyDensity,
)

PathVertex: Any = ti.types.struct(
    hit=Hit,
    escapes=i32,
    sky_place=SkyPlace,
    # `read_surfaces` sets these.
    coords=SurfaceCoords,
    shape=Shape,
    attributes=Attributes,
    material_address=i32,
    emits=i32,
    black_back=i32,
    has_tables=i32,
    # `build_vertices` and the later stages set these.
    shading=Shading,
    vertex=SurfaceInteraction,
    pairing=u32,
    numbers=VertexNumbers,
    scatters=i32,
    solid=i32,
    boundary=Boundary,
    crosses=i32,
    passes=i32,  # The path went through a pane with `null_transmission`.
    guiding=Guiding,
    wants_light=i32,
    u=vec2,  # These choose the BSDF's direction. They are what the guide has left of `numbers.direction`.
    needs_facet=i32,
    facet=Normal3,
    chosen=Direction,
    incoming=Direction3,  # The BSDF is being evaluated for this direction, which has those `albedos`.
    albedos=Albedos,
    lit=Scattering,  # This is the BSDF toward the light.
    onward=Scattering,  # This is the BSDF toward the chosen direction.
    density=f32,  # This is the density of the chosen direction, with the guide.
    weight=f32,  # Roulette judges the path by this.
    direct=DirectLight,
)


@ti.func
def sees_background(wave: WaveRef, lane: Lane) -> i32:
    """Tells whether a ray that escapes would show the camera its background.

    With mattes, a pilot path never does, so that it treats catchers as plain surfaces.
    """
    path = wave.paths[lane]
    if ti.static(wave.features.paths.composited):
        return path.bounces == path.matte.clear and not wave.job.records_vertices
    else:  # noqa: RET505  # Taichi compiles what follows a return.
        return path.bounces == 0


@ti.func
def transmittance(features: FeaturesRef, absorption: Spectrum, distance: f32) -> Spectrum:
    """Returns the fraction of light that passes so far through a solid, by Beer and Lambert's law."""
    result = Spectrum(1)
    if ti.static(features.bsdf.transmissive):
        result = exp(-absorption * distance)
    return result


@ti.func
def diffuse_fraction(scattered: ScatteringRef) -> Spectrum:
    return ti.select(scattered.value > 0, scattered.diffuse / scattered.value, 0.0)


@ti.func
def collect(
    features: FeaturesRef, path: PathRef, light: Spectrum, bounces: i32, diffuse_fraction: SpectrumRef
) -> None:
    """Adds light that reaches the camera after that many bounces."""
    if ti.static(features.surface.flagged and features.media.present):
        # A hidden solid dims no lamp.
        light *= ti.select(path.from_camera and bounces == 0, path.eta_scale, 1.0)
    if ti.static(features.paths.composited):
        path.matte.light += ti.select(path.matte.caught, light, 0.0)
        light = ti.select(path.matte.caught, 0.0, light)
    path.radiance += light
    if ti.static(features.paths.light_aovs):
        diffuse = light * diffuse_fraction
        seen, direct, indirect = f32(bounces == 0), f32(bounces == 1), f32(bounces > 1)
        specular = light - diffuse
        path.layers += LightAovs(
            light * seen, diffuse * direct, specular * direct, diffuse * indirect, specular * indirect
        )
