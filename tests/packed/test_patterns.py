"""Procedural textures in both renderers, against `reference_patterns`. All scenes share one kernel of each."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.compute.native import kernel as native
from pathtracer.scene.patterns import MAX_DEPTH
from tests.support.reference_patterns import reference
from tests.support.scenes import BOX, QUAD, assert_mean, glow, place, probe, small

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.exact_kernels]

SIDE = 24
RED, GREEN, BLUE = (0.9, 0.1, 0.2), (0.2, 0.8, 0.1), (0.1, 0.3, 0.7)
PHOTO = pt.Texture(np.random.default_rng(0).integers(0, 256, (5, 4, 3), np.uint8))
TO_LIGHT = np.array([0.36, 0.48, 0.8])
CAMERA = probe(distance=5, height=1)
HOLED = pt.Lambert(0, opacity=pt.Noise(), alpha_cutoff=0.5)
RISING = pt.Motion(velocity=(0, 1, 0))
# These lie out of sight, and give every scene the same features.
BALLAST = [
    place(pt.shapes.sphere(4, exact=True), HOLED, translate=(3, 0, -9)),
    place(QUAD, pt.Lambert(0, bump_map=pt.Noise(dimensions=2)), translate=(-3, 0, -9)).replace(motion=RISING),
]  # fmt: skip
PIXELS = np.stack(np.meshgrid(*[(np.arange(SIDE) + 0.5) / SIDE - 0.5] * 2), axis=-1).reshape(-1, 2) * (1, -1)
TILTED = pt.transform(translate=(0.03, -0.02, 0), rotate=(20, -25, 10), scale=(2.1, 1.9, 3))


def attributes(position):
    """The card's two sets of texture coordinates, and normals that turn far enough to show all three projections."""
    x, y, _ = position.T
    return np.column_stack([x + 0.5, 0.5 - y, 2 * y, x - y]), np.column_stack([4 * x, 4 * y - x, 0.3 + 2 * y])


CARD = QUAD.replace(
    uvs=attributes(QUAD.positions)[0], rest=np.hstack([QUAD.positions, attributes(QUAD.positions)[1]])
)


def lit(*objects, camera=CAMERA, at=(0, 0, 0)):
    ballast = [item.replace(transform=pt.transform(translate=at) @ item.transform) for item in BALLAST]
    sun = pt.DirectionalLight(-TO_LIGHT, intensity=np.pi)
    return pt.Scene([*objects, *ballast], lights=[sun], cameras=[camera], environment=0)


def traced(scene, spp=1):
    image = small(scene, spp, (SIDE, SIDE), filter="center", max_bounces=1, pilot=False, shutter=1)
    return image.rgb.reshape(-1, 3)


def drawn(scene, **options):
    options = {"size": (SIDE, SIDE), "msaa": 1, "shadows": False, "texture_filter": "bilinear"} | options
    return pt.rasterize(scene, **options).rgb.reshape(-1, 3)


both = pytest.mark.parametrize("shown", [traced, drawn])


def on_plane(matrix, pixels=PIXELS):
    """Gives the points of the plane z = 0 of object space that the pixels see."""
    flat = np.linalg.solve(matrix[:2, :2], (pixels - matrix[:2, 3]).T).T
    return np.column_stack([flat, np.zeros(len(flat))])


def on_card(texture, position, **options):
    uv, normal = attributes(position)
    return reference(texture, uv, position, normal, **options)


def cosine(matrix):
    normal = np.linalg.inv(matrix)[2, :3]
    return normal @ TO_LIGHT / np.linalg.norm(normal)


def nested(depth):
    """Each level lies in the one place that needs the most of the stack."""
    texture = pt.Noise(scale=3)
    for level in range(depth - 1):
        texture = pt.MixTexture((0.002 * level, 0.9, 0.3), (1, 0.1, 0.05 * level), texture)
    return texture


PLANES = pt.Coordinates(matrix=[(1.3, 0.7, 0, -0.9), (-1, 1.1, 0, 0.1), (0.4, 0.3, 0, -0.3)])
POSITIVE = pt.Noise((0.3, 0.6, 0.5), (2, 1.5, 3), scale=4)
SMOOTH = {
    "flat noise": pt.Noise(RED, BLUE, dimensions=2, component=1, matrix=[(1, 0.5, 0, 3), (0, -1, 0, 0), (1, 1, 1, 1)]),
    "cells": pt.Cells(space="object", scale=(5, 6, 7), rotate=(10, 20, 30), jitter=0.8, seed=3),
    "flat cells": pt.Arithmetic("multiply", pt.Cells(dimensions=2, rank=2, seed=1), 0.5),
    "third noise": pt.Noise(RED, BLUE, component=2, space="object", seed=5),
    "coordinates": pt.MixTexture(
        pt.Noise(),
        pt.Coordinates(space="object", matrix=[(1, 0.5, 2, 0.5), (0, -1, 0, 0.5), (0.3, 0.2, 0, 0.4)]),
    ),
    **{
        name: pt.Arithmetic(name, PLANES, POSITIVE, scale=(0.2, -0.15, 0.1), offset=(0.4, 0.45, 0.5))
        for name in ("add", "subtract", "multiply", "divide", "atan2")
    },
    **{name: pt.Arithmetic(name, PLANES, pt.Noise(-1, 1), scale=0.4, offset=0.5) for name in ("min", "max")},
    "power": pt.Arithmetic("power", POSITIVE, PLANES, scale=2, offset=-1.5),
    "power of a negative": pt.Arithmetic("power", PLANES, (3, 2, 0.5), scale=(3, 0.8, 0.8), offset=0.5),
    "abs": pt.Arithmetic("abs", PLANES),
    "log": pt.Arithmetic("log", POSITIVE, scale=0.4, offset=0.5),
    "sin": pt.Arithmetic("sin", pt.Arithmetic("multiply", PLANES, 20), scale=0.3, offset=0.5),
    "noise": pt.Noise(RED, BLUE),
    "noise in space": pt.Noise(
        RED, PHOTO, space="object", scale=(3, 5, 7), rotate=(10, 50, -30), translate=(1, 2, -3), octaves=4,
        roughness=0.7, lacunarity=1.7, seed=2**32 - 1,
    ),
    "ramp": pt.Ramp([RED, GREEN, BLUE], start=(0.35, 0.6), end=(0.6, 0.35)),
    "radial ramp": pt.Ramp(
        [RED, GREEN, 0.5], [0.2, 0.3, 0.9], radial=True, interpolation="smooth", space="object", start=(0.1, 0, 0.05),
        end=(0.1, 0.3, 0),
    ),
    "ramp of noise": pt.Ramp([RED, GREEN, BLUE], [0.4, 0.5, 0.7], input=pt.Noise(uv_set=1, scale=(2, 3))),
    "mix": pt.MixTexture(
        pt.Noise(GREEN, RED), PHOTO.replace(uv_set=1, wrap="mirror"), PHOTO.replace(scale=3, offset=-1)
    ),
    "triplanar image": pt.Triplanar(PHOTO, scale=(2, 3, 4), rotate=(5, 10, 20), translate=(0.1, 0.2, 0.3), sharpness=3),
    "triplanar mix": pt.Triplanar(
        pt.MixTexture(PHOTO.replace(uv_transform=[[2, 1, 7], [0, 3, -5]]), pt.Noise(space="object"), pt.Ramp())
    ),
    "deepest": nested(MAX_DEPTH),
}  # fmt: skip
STEPPED = {
    "solid cells": pt.Cells(solid=True),
    "squares": pt.Cells(solid=True, jitter=0, dimensions=2),
    "greater": pt.Arithmetic("greater", PLANES, pt.Noise(-1, 1)),
    "floor": pt.Arithmetic("floor", PLANES, scale=0.3, offset=0.5),
    "division by 0": pt.Arithmetic("divide", RED, pt.Checker(0, 2), offset=0.1),
    "checker": pt.Checker(RED, BLUE),
    "stripes": pt.Checker(PHOTO, BLUE, scale=(7, 0), rotate=30, translate=(0.1, 0.2), uv_set=1),
    "cubes": pt.Checker(RED, pt.Noise(GREEN), space="object", rotate=(30, 20, 10), scale=9),
    "steps": pt.Ramp([RED, GREEN, BLUE, 1], interpolation="constant"),
    "hard stop": pt.Ramp([RED, GREEN, BLUE, 1], [0.3, 0.5, 0.5, 0.6]),
    "triplanar checker": pt.Triplanar(pt.Checker(RED, BLUE, translate=(0.01, 0.02)), sharpness=256),
}


@both
@pytest.mark.parametrize("name", SMOOTH | STEPPED)
def test_colours_equal_the_reference(shown, name):
    texture = (SMOOTH | STEPPED)[name]
    expected = on_card(texture, on_plane(TILTED))
    assert np.ptp(expected, axis=0).max() > 0.1
    found = shown(lit(pt.Object(CARD, pt.Lambert(texture), TILTED)))
    assert found == pytest.approx(expected * cosine(TILTED), abs=1e-4)


# Cycles 5.0.1 gave these for its Noise Texture, with a Scale of 3 and a Detail of 2, at z = 0.37.
CYCLES = {
    (-0.484375, 0.484375): 0.505042,
    (0.140625, 0.328125): 0.562801,
    (-0.203125, 0.078125): 0.448039,
    (0.453125, -0.203125): 0.459057,
    (-0.046875, -0.484375): 0.458970,
}


def test_the_references_noise_is_that_of_cycles():
    points = np.array([(*point, 0.37) for point in CYCLES])
    found = reference(pt.Noise(scale=3, space="object"), points, points, points)
    assert found[:, 0] == pytest.approx(list(CYCLES.values()), abs=2e-6)


def bumped_cosines(surface, height, places, step=1e-7):
    """Differences the displaced surface. `surface` and `height` are functions of two parameters."""
    moves = step * np.eye(2)
    edges = [surface(places + move) - surface(places - move) for move in moves]
    normal = np.cross(*edges)
    normal /= np.linalg.norm(normal, axis=1, keepdims=True)
    rises = [height(places + move) - height(places - move) for move in moves]
    normal = np.cross(*(edge + rise[:, None] * normal for edge, rise in zip(edges, rises, strict=True)))
    return normal @ TO_LIGHT / np.linalg.norm(normal, axis=1)


@both
@pytest.mark.parametrize("name", SMOOTH)
def test_bump_maps_equal_differences_of_the_reference(shown, name):
    def lifted(places):
        return np.column_stack([places, np.zeros(len(places))])

    expected = bumped_cosines(
        lambda places: lifted(places) @ TILTED[:3, :3].T,
        lambda places: 0.01 * on_card(SMOOTH[name], lifted(places), gives_color=False)[:, 0],
        on_plane(TILTED)[:, :2],
    )
    assert np.ptp(expected) > 0.003
    found = shown(lit(pt.Object(CARD, pt.Lambert(1, bump_map=SMOOTH[name], bump_scale=0.01), TILTED)))
    assert found[:, 0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("mirror", [1, -1])
def test_an_exact_sphere_has_colours_and_bumps(mirror):
    matrix = pt.transform(rotate=(70, 20, 30), scale=(1.5 * mirror, 1.5, 1.5))
    color, heights = SMOOTH["triplanar image"], pt.MixTexture(SMOOTH["triplanar mix"], SMOOTH["noise"])

    def surface(pixels):
        return np.column_stack([pixels, np.sqrt(1.5**2 - (pixels**2).sum(axis=1))])

    def values(texture, pixels, **options):
        position = surface(pixels) @ np.linalg.inv(matrix[:3, :3]).T
        x, y, z = position.T
        uv = np.column_stack([np.arctan2(x, z) / (2 * np.pi) + 0.5, np.arccos(y) / np.pi])
        return reference(texture, uv, position, position, **options)

    cosines = bumped_cosines(surface, lambda at: 0.02 * values(heights, at, gives_color=False)[:, 0], PIXELS)
    ball = pt.Object(
        pt.shapes.sphere(8, exact=True), pt.Lambert(color, bump_map=heights, bump_scale=0.02), matrix
    )
    assert traced(lit(ball)) == pytest.approx(values(color, PIXELS) * cosines[:, None], abs=2e-4)


@both
@pytest.mark.parametrize("turn", [(0, 0, 0), (0, 90, 0), (0, 180, 0), (0, 270, 0), (90, 0, 0), (270, 0, 0)])
def test_a_projection_lies_on_each_face_of_a_box_as_its_own_coordinates_do(shown, turn):
    bare = place(pt.Mesh(BOX.positions, BOX.triangles), pt.Lambert(pt.Triplanar(PHOTO)), rotate=turn)
    expected = shown(lit(place(BOX, pt.Lambert(PHOTO), rotate=turn)))
    assert expected.std() > 0.05 and shown(lit(bare)) == pytest.approx(expected, abs=1e-5)


SOLID = pt.Checker(
    pt.Noise(RED, GREEN, space="object"), pt.Triplanar(PHOTO, scale=3), space="object", scale=5
)


def solid_on(position):
    return reference(SOLID, position[:, :2], position, np.tile([0.0, 0, 1], (len(position), 1)))


@both
@pytest.mark.parametrize("case", ["instance", "mirrored", "far object", "far vertices", "deformed"])
def test_object_space_stays_on_the_object(shown, case):
    far = np.array([4e6 + 0.3, -2e6, 1e6 + 0.17])
    at, shift = far * (case == "far object"), far * (case == "far vertices")
    matrix = TILTED @ pt.transform(scale=(-1 if case == "mirrored" else 1, 1, 1))
    mesh = pt.Mesh(QUAD.positions + shift, QUAD.triangles)
    placed = pt.transform(translate=at) @ matrix @ pt.transform(translate=-shift)
    item = pt.Object(mesh, pt.Lambert(SOLID), placed, movable=case == "instance")
    if case == "deformed":
        stretch = pt.transform(rotate=(0, 0, 25), scale=1.3)
        ends = mesh, mesh.replace(positions=mesh.positions @ stretch[:3, :3].T)
        item, matrix = (
            item.replace(motion=pt.Motion(times=(0, 1), meshes=ends)).at(0.5).at(0.5),
            matrix @ stretch,
        )
    other = place(QUAD, item.material, translate=at + np.array([0, 9, 0]))
    found = shown(lit(other, item, camera=CAMERA.replace(position=at + CAMERA.position, target=at), at=at))
    assert found == pytest.approx(solid_on(on_plane(matrix) + shift) * cosine(matrix), abs=1e-4)


def test_object_space_moves_with_the_object_while_the_shutter_is_open():
    item = pt.Object(QUAD, pt.Lambert(SOLID), pt.transform(scale=2), motion=pt.Motion(velocity=(0.3, 0, 0)))
    stills = [solid_on(on_plane(item.at(time).transform)) for time in (np.arange(100) + 0.5) / 100]
    errors = traced(lit(item), 256) / TO_LIGHT[2] - np.mean(stills, axis=0)
    assert errors.std() < 0.02 < 0.2 * (stills[0] - np.mean(stills, axis=0)).std()


@both
def test_a_face_on_the_border_of_cubes_has_no_speckles(shown):
    item = place(BOX, pt.Lambert(pt.Checker(0, 1, space="object", scale=2)), rotate=(0, 0, 90))
    assert shown(lit(item))[:, 0] == pytest.approx(TO_LIGHT[2] * (PIXELS.prod(axis=1) < 0), abs=1e-5)


@both
def test_opacity_cuts_holes(shown):
    mask = pt.Noise(space="object", scale=6)
    is_there = on_card(mask, on_plane(TILTED))[:, 0] >= 0.5
    found = shown(lit(pt.Object(CARD, pt.Lambert(1, opacity=mask, alpha_cutoff=0.5), TILTED)))
    assert 0.3 < is_there.mean() < 0.7 and found[:, 0] == pytest.approx(is_there * cosine(TILTED), abs=1e-4)


@pytest.mark.parametrize(
    ("radiance", "grid", "power"),
    [
        (pt.Checker(pt.Noise(0, (9, 3, 1), space="object", scale=3), BLUE, scale=(2, 3)), (300, 300), 0.01),
        # This line is so thin that the host's sample of the texture misses it.
        (pt.Ramp([0, 1000, 0], [0, 0.4996, 0.5004], interpolation="constant"), (5000, 20), 0.15),
        (pt.Arithmetic("multiply", pt.Coordinates(matrix=[(1, 1, 0, 0)] * 3), (9, 3, 1)), (50, 50), 0.01),
    ],
    ids=["patches", "line", "arithmetic"],
)
def test_an_emitter_gives_the_integral_of_its_texture(radiance, grid, power):
    """The lamp is a unit square, 1 m above the point that is seen."""
    xs, ys = ((np.arange(count) + 0.5) / count - 0.5 for count in grid)
    position = np.stack(np.meshgrid(xs, ys, [0]), axis=-1).reshape(-1, 3)
    emitted = on_card(radiance, position)
    expected = (emitted / (1 + (position**2).sum(axis=1, keepdims=True)) ** 2).mean(axis=0) / np.pi
    lamp = place(QUAD, glow(radiance), rotate=(180, 0, 0), translate=(0, 0, 1))
    scene = lit(place(QUAD, pt.Lambert(1)), lamp, camera=probe(distance=0.5))
    scene = scene.replace(lights=[scene.lights[0].replace(intensity=0)])
    image = small(scene, 2048, (32, 32), filter="center", max_bounces=1, pilot=False, shutter=1)
    assert_mean(image, expected, power, rounding=1e-4)
    assert drawn(scene).mean(axis=0) == pytest.approx(expected, rel=3 * power)


@pytest.mark.parametrize(
    ("texture", "gain"),
    [
        (pt.Checker(scale=31), 5),
        (pt.Noise(scale=6, octaves=7, roughness=1), 2),
        (pt.Triplanar(PHOTO, scale=40), 4),
    ],
    ids=["checker", "noise", "image"],
)
def test_the_rasterizer_filters_over_the_pixel(texture, gain):
    matrix = pt.transform(scale=1.2)
    offsets = np.stack(np.meshgrid(*[(np.arange(12) - 5.5) / 12 / SIDE] * 2), axis=-1).reshape(-1, 2)
    points = on_plane(matrix, (offsets[:, None] + PIXELS).reshape(-1, 2))
    values = reference(texture, attributes(points)[0], points, np.tile([0.0, 0, 1], (len(points), 1)))
    expected = values.reshape(len(offsets), -1, 3).mean(axis=0) * TO_LIGHT[2]
    scene = lit(pt.Object(QUAD, pt.Lambert(texture), matrix))
    filtered, plain = (
        np.abs(drawn(scene, texture_filter=name) - expected).mean() for name in ("trilinear", "bilinear")
    )
    assert filtered * gain < plain


def test_other_patterns_and_numbers_need_no_other_kernel(monkeypatch):
    keys = []
    key = native.Request.key
    for shown in traced, drawn:
        shown(lit(pt.Object(CARD, pt.Lambert(pt.Checker()))))
    monkeypatch.setattr(native.Request, "key", lambda request: keys.append(request.name) or key(request))
    for shown in traced, drawn:
        shown(
            lit(pt.Object(CARD, pt.Lambert(pt.Ramp([0, 1, RED], input=pt.Noise(octaves=9, space="object")))))
        )
    assert keys == []


def test_a_bsdf_takes_patterns_at_its_uv():
    uv, up = np.random.default_rng(0).random((50, 2)), (0, 0, 1)
    value, _ = pt.bsdf_of(pt.Lambert(SMOOTH["noise"])).evaluate(up, up, uv=uv)
    assert value * np.pi == pytest.approx(reference(SMOOTH["noise"], uv, uv, None), abs=1e-5)
    with pytest.raises(pt.InputError, match="object space needs an object"):
        pt.bsdf_of(pt.Lambert(SOLID))
