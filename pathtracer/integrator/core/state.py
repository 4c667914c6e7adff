"""What a path carries from vertex to vertex, and what the stages hand each other at one vertex."""

from typing import Any

from pathtracer.bsdf.types import Albedos, Direction, Scattering
from pathtracer.compute.lazy_taichi import builds_code
from pathtracer.compute.types import FeaturesRef, PathRef, Vec3Ref, f32, i32, ti, u32, vec2, vec3
from pathtracer.geometry.ray import Hit, Ray
from pathtracer.lights.environment import SkyPlace
from pathtracer.options.aovs import LIGHT_AOVS, film_channels
from pathtracer.packed.interaction import SurfaceInteraction
from pathtracer.packed.point import Shape, SurfaceCoords
from pathtracer.packed.shading import Attributes, Shading
from pathtracer.sampling.sobol import Sampler, VertexNumbers

LightAovs: Any = ti.types.vector(3 * len(LIGHT_AOVS), f32)
# See `mattes`. The path sees the background while it has no more bounces than the `clear` ones. `light` is what it has
# gathered since it was `caught`. It `differs` if it would not be the same without the objects.
# `through` and `behind` are the film's channels.
Matte: Any = ti.types.struct(clear=i32, caught=i32, light=f32, differs=i32, through=vec3, behind=vec3)
WITH_OBJECTS, WITHOUT_OBJECTS = 1, 2  # the values of `caught`

PathState: Any = ti.types.struct(
    alive=i32,
    has_ray=i32,  # whether its `ray` is still to be traced; if not, it waits at that ray's hit
    sampler=Sampler,
    bounces=i32,
    ray=Ray,
    travelled=f32,  # a ray keeps its origin through thin walls and the boundaries of media, and is this far
    pdf=f32,  # of the ray's direction; FAR if light sampling cannot give it
    normal=vec3,  # with which the ray's origin chose its light
    unshadowed=i32,  # the ray gets the light of all that lies along it, whatever it hits
    throughput=vec3,
    likelihood=f32,  # of the path so far in one sample, over what it would be without the pilot
    is_last=i32,  # whether its ray can hit nothing that adds to it
    eta_scale=f32,  # undoes the radiance scaling of refraction, for roulette
    wavelength=f32,  # in nanometres, once it has met a dispersive surface; else 0
    absorption=vec3,  # along the ray
    solids=i32,  # the depth of its IOR stack
    cell=i32,  # the address of the guide's cell around the ray's origin
    chances=i32,  # the address of those by which it chose its light
    sky_share=f32,  # of its light samples, which went through the portals
    note=i32,  # the address of that vertex's NOTE, on a pilot path; else below 0
    radiance=vec3,
    alpha=f32,
    diffuse_share=vec3,  # of the first bounce, for the light layers
    layers=LightAovs,
    matte=Matte,
)

# Passing the surface of a solid: the relative index, the absorption beyond, and the level that it leaves (0 if none).
Boundary: Any = ti.types.struct(eta=f32, absorption=vec3, level=i32)
# Light that arrives if its shadow ray is clear.
DirectLight: Any = ti.types.struct(radiance=vec3, diffuse_share=vec3, ray=Ray, needs_ray=i32, hit=Hit)
# Of a direction to the sky: the density of light sampling, the `bin` of the portals, and their `part` of it.
SkyDensity: Any = ti.types.struct(pdf=f32, bin=i32, part=f32)
# The guide's part at a vertex. `node` is the cell's in the tree. Its `table` takes that `share` of the diffuse lobe,
# and if it was `used` gave the `direction`. `change` is that of the density, for each unit of the share, and `bin`
# is the table's. `by_portal` flags the lanes for each step that samples the sky through the portals.
Guiding: Any = ti.types.struct(
    node=i32,
    brightness=f32,
    least_shadow=f32,  # the least chance that roulette may leave the shadow ray
    table=i32,
    share=f32,
    used=i32,
    direction=vec3,
    patch=i32,  # that gave it, else PATCHES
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
    # From `fetch`.
    coords=SurfaceCoords,
    shape=Shape,
    attributes=Attributes,
    material_address=i32,
    emits=i32,
    black_back=i32,
    has_tables=i32,
    # From `build_vertices` on.
    shading=Shading,
    vertex=SurfaceInteraction,
    pairing=u32,
    numbers=VertexNumbers,
    scatters=i32,
    solid=i32,
    boundary=Boundary,
    crosses=i32,
    passes=i32,  # whether the path went through a pane with `null_transmission`
    guiding=Guiding,
    wants_light=i32,
    u=vec2,  # the numbers for the BSDF's direction, once the guide has had its share
    needs_facet=i32,
    facet=vec3,
    chosen=Direction,
    incoming=vec3,  # the direction that is being evaluated, and its `albedos`
    albedos=Albedos,
    lit=Scattering,  # toward the light
    onward=Scattering,  # toward the chosen direction
    density=f32,  # of the chosen direction, with the guide
    weight=f32,  # what roulette judges the path by
    direct=DirectLight,
)


def channels(features: Any) -> int:
    return film_channels(features.paths.light_aovs, features.paths.composited)


@ti.func
def collect(features: FeaturesRef, path: PathRef, light: vec3, bounces: i32, diffuse_share: Vec3Ref) -> None:
    """Add light that reaches the camera after that many bounces."""
    if ti.static(features.paths.composited):
        path.matte.light += ti.select(path.matte.caught, light.sum() / 3, 0.0)
        light = ti.select(path.matte.caught, 0.0, light)
    path.radiance += light
    if ti.static(features.paths.light_aovs):
        diffuse = light * diffuse_share
        seen, direct, indirect = f32(bounces == 0), f32(bounces == 1), f32(bounces > 1)
        specular = light - diffuse
        path.layers += LightAovs(
            light * seen, diffuse * direct, specular * direct, diffuse * indirect, specular * indirect
        )


@builds_code
def gathered(features: Any, path: Any, gain: Any) -> Any:
    """A value for each of the `channels`. All light is multiplied by `gain`."""
    parts = [path.radiance * gain, path.alpha, *[path.layers * gain] * features.paths.light_aovs]
    if features.paths.composited:
        matte = path.matte
        light = matte.light * gain
        is_repeated = (matte.caught == WITH_OBJECTS) * matte.differs
        parts += [matte.through, matte.behind, light, ti.select(is_repeated, 0.0, light)]
    return ti.types.vector(channels(features), f32)(*parts)
