"""Small scenes with known answers, and the statistics to judge a render against them."""

import numpy as np
from scipy import stats

import pathtracer as pt

FALSE_ALARM = 1e-4  # for each assertion
BLACK = pt.Lambert(0)
MIRROR = pt.CookTorrance(1, metallic=1, roughness=0)
QUAD, BOX = pt.shapes.quad(), pt.shapes.box()
INSIDE_OUT_BOX = BOX.replace(triangles=BOX.triangles[:, ::-1])


def place(mesh, material, **steps):
    return pt.Object(mesh, material, pt.transform(**steps))


def glow(radiance, **options):
    return pt.Lambert(0, emission=radiance, **options)


def probe(degrees=0, distance=1, height=1e-3):
    """An orthographic camera that looks at the origin, `degrees` from +Z toward +X."""
    angle = np.radians(degrees)
    return pt.Camera(
        distance * np.array([np.sin(angle), 0, np.cos(angle)]), projection="orthographic", height=height
    )


def wall(material, mesh=QUAD, lights=(), environment=0, others=(), camera=None):
    """A large surface at z = 0, which faces +Z."""
    objects = [place(mesh, material, scale=100), *others]
    return pt.Scene(objects, lights=lights, environment=environment, cameras=[camera or probe()])


def small(scene, spp=256, size=(8, 8), **options):
    image = pt.render(scene, size=size, spp=spp, **options)
    assert image.metadata["non_finite_samples"] == 0
    return image


def same(first, second):
    """The same bytes in every layer."""

    def layers(image):
        named = {"rgb": image.rgb, "alpha": image.alpha, "stderr": image.stderr} | image.aovs
        named |= {f"{name}.stderr": values for name, values in image.stderr_of.items()}
        return {name: values.tobytes() for name, values in named.items()}

    return layers(first) == layers(second)


def assert_mostly_close(found, expected, fraction, rest=1e-3, **tolerances):
    """That fraction of the values is close. The errors of all the others add up to at most `rest` of the total."""
    is_close = np.isclose(found, expected, **tolerances)
    assert is_close.mean() > fraction
    assert np.abs(found - expected)[~is_close].sum() <= rest * np.abs(expected).sum()


def mean_and_error(image):
    pixels = image.alpha.size
    mean = image.rgb.mean(axis=(0, 1), dtype=float)
    return mean, np.sqrt((image.stderr.astype(float) ** 2).sum(axis=(0, 1))) / pixels


def assert_mean(image, expected, power=0.01, rounding=1e-5):
    """The image mean is `expected` within its noise, and the noise is under `power` of it, so that this can fail."""
    mean, error = mean_and_error(image)
    limit = stats.t.isf(
        FALSE_ALARM / 6, (image.metadata["replicates"] - 1) * image.alpha.size
    ) * error + rounding * np.abs(expected)
    assert (np.abs(mean - expected) <= limit).all(), f"{mean} is not {expected} within {limit}"
    assert (limit <= power * np.max(expected)).all(), f"too noisy to judge: {mean} +- {limit}"


_EVERYTHING = """
environment = { radiance = "noise.exr" }
cameras = [{ position = [0, 2.5, 7], target = [0, 0.6, 0] }]
lights = [
  { type = "spot", position = [0, 5, 1], intensity = 30, radius = 0.6 },
  { type = "directional", direction = [0, -1, 0], angle = 5 },
]
objects = [
  { shape = "quad", rotate = [-90, 0, 0], scale = 20, material = "floor" },
  { shape = "quad", rotate = [90, 0, 0], translate = [2, 4, 0], material = { emission = "noise.png" } },
  { shape = "quad", translate = [0, 0.5, 2], material = { opacity = 0.5, cull_backfaces = true } },
  { shape = "sphere", translate = [-2, 1, 0], material = "frosted-glass" },
  { shape = "sphere", translate = [0, 1, 0], material = { base = "gold", distribution = "beckmann" } },
  { shape = "sphere", translate = [2, 1, 0], material = { base = "car-paint", transmission = 0.3 }, movable = true },
  { shape = "sphere", translate = [-2, 0.5, 2], scale = 0.5, material = { type = "plastic", bump_map = "noise.png" } },
  { shape = "sphere", translate = [2, 0.5, 2], scale = 0.5, material = { type = "disney", clearcoat = 1 } },
  { shape = "quad", translate = [-1, 0.5, 3], material = { type = "phong" } },
  { shape = "quad", translate = [1, 0.5, 3], material = { iridescence = 1, sheen_color = 0.5 } },
]
materials.floor = { base_color = "noise.png", normal_map = "noise.png", energy_preserving = true }
"""


def write_everything(folder):
    """A scene with nearly every feature that kernels are compiled for. Returns its path."""
    pixels = np.random.default_rng(0).uniform(0.3, 1, (8, 16, 3)).astype(np.float32)
    for path in ("noise.exr", "noise.png"):
        pt.Image(pixels, np.ones((8, 16), np.float32)).save(folder / path)
    (folder / "scene.toml").write_text(_EVERYTHING)
    return folder / "scene.toml"
