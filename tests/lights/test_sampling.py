"""The directions that light sampling gives, against the density that a ray finds along them."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.compute.lanes import Lanes, Queue
from pathtracer.compute.launching import kernel
from pathtracer.compute.records import Table, store, words_of
from pathtracer.compute.types import Floats, Nothing, Ref, Words, i32, ti, vec3, vec4
from pathtracer.compute.vectors import FAR, dot
from pathtracer.geometry.ray import NONE, PrimitiveId, Ray
from pathtracer.geometry.traversal import trace_one
from pathtracer.lights import choice, environment
from pathtracer.lights.choice import pack_pmfs
from pathtracer.lights.pack import pack_lights
from pathtracer.lights.sampler import LightSampler, sample_lights
from pathtracer.lights.tree import PREFERENCE
from pathtracer.lights.types import LightsView
from pathtracer.packed.layout import SceneView
from pathtracer.packed.pack import pack_surfaces
from pathtracer.packed.pack_bvh import with_bvh
from pathtracer.packed.point import coords_at, point_at, shape_at
from pathtracer.sampling.sobol import VertexNumbers
from pathtracer.testing.chi_square import fit_sphere
from tests.support.scenes import QUAD, assert_mostly_close, glow, place
from tests.support.significance import threshold

pytestmark = pytest.mark.usefixtures("device")


@kernel
def _ask(
    features: Ref,
    nodes: Words,
    leaves: Words,
    instances: Words,
    heap: Words,
    texels: Words,
    voxels: Floats,
    address: i32,
    pmf: Words,
    samples: i32,
    queries: Words,
    out: Floats,
) -> Nothing:
    """At the origin. A query is four random words, or a direction."""
    for index in range(ti.raw_div(out.shape[0], 4)):
        scene = ti.static(SceneView(features, nodes, leaves, instances, heap, texels, voxels))
        lights = ti.static(LightsView(heap, address, pmf))
        origin, up, words = vec3(0), vec3(0, 1, 0), ti.static(Table(queries, ("u4", 4)))[index]
        if samples:
            positions, normals, numbers = Lanes(vec3, 1), Lanes(vec3, 1), Lanes(VertexNumbers, 1)
            positions[0], normals[0], numbers[0] = origin, up, VertexNumbers(words.xy, words.zw)
            sampler = LightSampler(
                scene, lights, Queue(1), positions, normals, Lanes(i32, 1), numbers, Lanes(ti.f32, 1)
            )
            sample_lights(sampler, [1])
            store(out, index, vec4(sampler.state[0].light.direction, sampler.state[0].light.pdf))
        else:
            direction = ti.bit_cast(words.xyz, ti.f32)
            pdf = choice.sky_at(
                scene, lights, 0, environment.place_of(lights.table.environment, direction)
            ).pdf
            for number in range(lights.table.non_delta_count):
                pdf += choice.intersect_punctual(scene, lights, 0, number, origin, up, direction, 0.0).pdf
            ray = Ray(origin, direction, 0, FAR, PrimitiveId(NONE, NONE), NONE)
            hit = trace_one(scene.bvh, ray, 0.0, False, None, None)
            if hit.primitive.slot != NONE:
                spot = coords_at(scene, hit.primitive, hit.u, hit.v)
                shape, point = (
                    shape_at(scene, hit.primitive.slot, spot),
                    point_at(scene, hit.primitive.slot, spot),
                )
                pdf += choice.surface_pdf(
                    scene,
                    lights,
                    0,
                    spot,
                    shape,
                    point,
                    origin,
                    up,
                    hit.distance,
                    -dot(direction, point.normal),
                )
            store(out, index, vec4(direction, pdf))


def one_texel(row, column):
    sky = np.zeros((8, 16))
    sky[row, column] = 1
    return sky


LAMPS = [
    place(QUAD, glow(1), translate=(0.3, 0, -1), rotate=(40, 10, 0), scale=(2, 1, 1)),
    place(QUAD, glow(5), translate=(0, 0, 1), rotate=(170, 0, 30), scale=(-1, 1, 1)),
]
LIGHTS = [
    pt.PointLight((2, 0, 0), radius=0.7),
    pt.SpotLight((0, 2, 0), radius=1, intensity=5),
    pt.DirectionalLight((1, 1, 0), angle=40),
]
BALLS = [
    place(pt.shapes.sphere(8, exact=True), glow(1), translate=(1, 2, 0), scale=1.5),
    place(pt.shapes.sphere(8, exact=True), glow(9), translate=(-2, -1, 1), scale=0.4),
]
AROUND = place(pt.shapes.sphere(8, exact=True, inward=True), glow(1), translate=(0.3, 0.5, 0))
GLOBE = place(pt.shapes.sphere(12), glow(1, double_sided=True), translate=(0.3, 0.5, 0), scale=(1, 1, 2))
RING = [pt.PointLight((np.cos(i / 2), np.sin(i / 2), 0.2), intensity=i + 1, radius=0.2) for i in range(12)]
SPECKLES = pt.Texture(0.02 + np.random.default_rng(0).random((12, 12)) ** 30, wrap="mirror")
SCREEN = place(QUAD, glow(SPECKLES), translate=(0.1, 0.2, -0.4), scale=(3, 2, 1))
SCENES = {
    "a texture": pt.Scene([SCREEN]),
    "spheres": pt.Scene(BALLS),
    "inside a sphere": pt.Scene([AROUND]),
    "triangles": pt.Scene(LAMPS),
    "nearly a hemisphere": pt.Scene([place(QUAD, glow(1), translate=(0.1, 0.2, -0.15), scale=(3, 2, 1))]),
    "sized lights": pt.Scene(lights=LIGHTS),
    "environment": pt.Scene(
        environment=pt.Environment(np.random.default_rng(0).random((8, 16)) ** 6, rotation=70)
    ),
    "seam": pt.Scene(environment=one_texel(4, 0)),
    "pole": pt.Scene(environment=one_texel(0, 5) + one_texel(7, 15)),
    "a tree of triangles": pt.Scene([GLOBE]),
    "a tree of sized lights": pt.Scene(lights=RING),
    "everything": pt.Scene(LAMPS, lights=LIGHTS, environment=one_texel(2, 2)),
}


@pytest.mark.parametrize("name", SCENES)
@pytest.mark.parametrize("learned", [False, True], ids=["plain", "learned"])
def test_samples_follow_the_pdf(name, learned):
    packed = with_bvh(pack_surfaces(SCENES[name]))
    lights, preference = pack_lights(SCENES[name], packed), np.zeros(1, PREFERENCE)
    if learned:
        preference["probability"], preference["factors"] = 0.75, np.arange(8) % 3
    pmf = pack_pmfs(lights.pmf[None] * (1 + learned * np.arange(len(lights.pmf))), preference)
    arrays = packed.upload(lights.features, np.zeros(0, np.float32))
    assert lights.features.emission_trees == (name == "a texture")

    def ask(samples, queries):
        out = np.zeros((len(queries), 4), np.float32)
        _ask(*arrays, lights.address, pmf.ravel(), samples, words_of(queries), out.ravel())
        return out.astype(float)

    def pdf(directions):
        return ask(False, np.pad(directions, ((0, 0), (0, 1))).astype(np.float32))[:, 3]

    sampled = ask(True, np.random.default_rng(1).integers(2**32, size=(100_000, 4), dtype=np.uint32))
    assert fit_sphere(sampled[:, :3], pdf, pole=(0, 1, 0)).p_value > threshold(2 * len(SCENES))
    if name != "everything":  # where lights overlap, each sample has only its own light's density
        assert_mostly_close(sampled[:, 3], pdf(sampled[:, :3]), 0.995, rtol=2e-3)
