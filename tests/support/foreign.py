"""The files that small Mitsuba and pbrt scenes name, and a test that two renders are of one picture."""

import struct
import zlib

import numpy as np
import OpenEXR
from PIL import Image
from scipy import stats

import pathtracer as pt
from tests.support.scenes import FALSE_ALARM, QUAD, place

SIZE, TILE, SPP, RUNS = (32, 24), 4, 256, 8
BUMPY = pt.Lambert(bump_map=pt.Texture([[0.0, 1.0]]), opacity=0.5)
MODELS = [
    pt.Lambert(),
    pt.material("gold", distribution="beckmann"),
    pt.Glass(thin_walled=True),
    pt.Plastic(),
    pt.Disney(),
]
# A roof, whose two slopes share their ridge.
ROOF = np.array([(-1, -1, 0), (0, -1, 0.7), (1, -1, 0), (-1, 1, 0), (0, 1, 0.4), (1, 1, 0)], np.float32)
ROOF_FACES = np.array([(0, 1, 4), (0, 4, 3), (1, 2, 5), (1, 5, 4)], np.uint32)
ROOF_UVS = (ROOF[:, :2] * (0.4, 0.3) + (0.55, 0.35)).astype(np.float32)
ROOF_NORMALS = (ROOF * (0.6, 0, 0) + (0, 0, 1)).astype(np.float32)
ROOF_NORMALS /= np.linalg.norm(ROOF_NORMALS, axis=1, keepdims=True)


def write_exr(path, pixels):
    OpenEXR.File({}, {"RGB": np.ascontiguousarray(pixels, np.float32)}).write(str(path))


def _lines(prefix, rows):
    return "".join(f"{prefix}{' '.join(map(str, row))}\n" for row in rows)


def _serialized(*meshes):
    parts = [
        b"\x1c\x04\x04\x00"
        + zlib.compress(
            struct.pack("<I", 0x1003) + b"roof\0" + struct.pack("<QQ", 6, 4) + b"".join(map(bytes, arrays))
        )
        for arrays in meshes
    ]
    starts = np.cumsum([0, *map(len, parts[:-1])], dtype="<u8")
    return b"".join(parts) + bytes(starts) + struct.pack("<I", len(parts))


def write_assets(folder):
    rng = np.random.default_rng(0)
    Image.fromarray(rng.integers(30, 250, (3, 4, 3), np.uint8)).save(folder / "colours.png")
    Image.fromarray(rng.integers(30, 250, (3, 4), np.uint8)).save(folder / "grey.png")
    tilts = np.dstack([rng.uniform(-0.3, 0.3, (3, 4, 2)), np.ones((3, 4))])
    Image.fromarray((127.5 * tilts + 127.5).astype(np.uint8)).save(folder / "normals.png")
    write_exr(folder / "sky.exr", 0.1 + rng.random((5, 8, 3)) ** 3)
    faces = [[f"{corner}/{corner}" for corner in face] for face in ROOF_FACES + 1]
    (folder / "roof.obj").write_text(_lines("v ", ROOF) + _lines("vt ", ROOF_UVS) + _lines("f ", faces))
    (folder / "bare.obj").write_text(_lines("v ", ROOF) + _lines("f ", ROOF_FACES + 1))
    (folder / "roof.ply").write_text(
        "ply\nformat ascii 1.0\nelement vertex 6\n"
        + _lines("property float ", [[name] for name in ("x", "y", "z", "nx", "ny", "nz", "u", "v")])
        + "element face 4\nproperty list uchar int vertex_indices\nend_header\n"
        + _lines("", np.hstack([ROOF, ROOF_NORMALS, ROOF_UVS]))
        + _lines("3 ", ROOF_FACES)
    )
    (folder / "painted.ply").write_text(
        "ply\nformat ascii 1.0\nelement vertex 6\n"
        + _lines("property float ", [[name] for name in "x y z r g b glow_x glow_y glow_z wear_0".split()])
        + "element face 4\nproperty list uchar int vertex_indices\n"
        + _lines("property float ", [[name] for name in "r g b dirt_r dirt_g dirt_b".split()])
        + "end_header\n"
        + _lines("", np.hstack([ROOF, rng.uniform(0.05, 0.95, (6, 7))]))
        + _lines("3 ", [[*face, *rng.uniform(0.05, 0.95, 6)] for face in ROOF_FACES])
    )
    wave = [(x, 0.4 * np.sin(2 * x), 0.2 * np.cos(x), 0.15 + 0.01 * x) for x in np.linspace(-6, 6, 15)]
    (folder / "curves.txt").write_text(_lines("", wave) + "\n" + _lines("", np.add(wave[1:], (0, -1, 0, 0))))
    rest = ROOF_NORMALS, ROOF_UVS, ROOF_FACES
    (folder / "roofs.serialized").write_bytes(_serialized((ROOF * 0.1, *rest), (ROOF, *rest)))


def with_every_feature(scene, materials):
    """Adds specks that are too small to matter, so that many scenes share one kernel."""
    speck = {"translate": (0, 0, -40), "scale": 1e-3}
    crowd = pt.shapes.sphere(16)
    extra = [place(QUAD, material, **speck) for material in materials]
    extra += [place(pt.shapes.sphere(exact=True), materials[0], **speck)]
    extra += [place(crowd, materials[0], **speck)] * 40
    lights = [*scene.lights, pt.PointLight((0, 0, -41), intensity=1e-9)]
    sky = scene.environment or pt.Environment(0)
    if sky.radiance.size == 3:
        sky = sky.replace(radiance=sky.radiance * [[[1]], [[1 + 1e-6]]] + 1e-12)
    return scene.replace(objects=[*scene.objects, *extra], lights=lights, environment=sky)


def assert_same_picture(ours, mean, variance, allowance=0.002):
    """In the whole image and in each tile, within noise and the relative `allowance`."""

    def tiles(image, across, down):
        return image.reshape(SIZE[1] // down, down, SIZE[0] // across, across, 3).mean(
            axis=(1, 3), dtype=float
        )

    assert ours.metadata["non_finite_samples"] == 0
    assert mean.std() > 0.02 * mean.mean() > 0, "there is nothing to see"
    for shape, power in ((SIZE, 0.025), ((TILE, TILE), 0.15)):
        expected, count = tiles(mean, *shape), np.prod(shape)
        error = np.sqrt(tiles(ours.stderr**2 + variance, *shape) / count)
        limit = (
            stats.t.isf(FALSE_ALARM / 4 / expected.size, (RUNS - 1) * count) * error + 1e-3 * expected.mean()
        )
        excess = np.abs(tiles(ours.rgb, *shape) - expected) / (limit + allowance * expected)
        assert excess.max() <= 1, (
            f"{(excess > 1).sum()} of {excess.size} differ, by {excess.max():.1f} limits"
        )
        assert np.median(limit) < power * expected.mean(), "too noisy to judge"


def our_picture(path, materials=(BUMPY,)):
    return pt.render(with_every_feature(pt.load(path), materials), spp=SPP)


def mitsuba_picture(mitsuba, path):
    """The mean of each pixel, and its variance."""
    scene = mitsuba.load_file(str(path), optimize=False)
    runs = np.array([mitsuba.render(scene, spp=SPP // RUNS, seed=seed) for seed in range(RUNS)], float)
    return runs.mean(axis=0), runs.var(axis=0, ddof=1) / RUNS
