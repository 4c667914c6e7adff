"""A small scene for each group of features, whose answers have closed forms.

A scene is a row of tiles that lie too far apart to light each other, so that one compiled kernel serves them all.
Each tile is described as if it stood at the origin. Its camera looks straight down the Z axis from half a metre above.
Unless a scene says otherwise, the sky has a radiance of 1, so a flat surface shows its albedo.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pathtracer import shapes
from pathtracer.conformance.cases.formulas import fresnel
from pathtracer.conformance.cases.stage import BLUE, BOX, PAINT, QUAD, card
from pathtracer.images.atlas import Atlas
from pathtracer.scene.camera import Camera
from pathtracer.scene.lights import PanelLight, PointLight, ProjectorLight, SpotLight
from pathtracer.scene.lights.profile import Profile
from pathtracer.scene.material import Material
from pathtracer.scene.materials import (
    CoatedConductor,
    CookTorrance,
    DiffuseTransmission,
    Glass,
    Lambert,
    Mix,
    OpenPBR,
    Plastic,
    Unlit,
)
from pathtracer.scene.medium import Medium
from pathtracer.scene.motion import Motion
from pathtracer.scene.patterns import Arithmetic, Cells, Checker, MixTexture, Noise, Ramp, Triplanar
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.texture import Texture
from pathtracer.scene.transform import transform

_SPACING = 200.0  # Tiles lie so many metres apart.
_CAMERA = Camera((0, 0, 0.5), projection="orthographic", height=0.02)
_DEPTH = 0.4  # This is the thickness of a slab.
_F0 = 0.04  # An index of 1.5 reflects this much head-on.
_MATTE, _BLACK, _CLEAR = Lambert(PAINT), Lambert(0), Lambert(0, opacity=0)
_MIRROR = CookTorrance(1, metallic=1, roughness=0)


@dataclass(frozen=True)
class Tile:
    """`expected` is the radiance that its camera sees, or the value of the `layer` if one is named."""

    name: str
    expected: Any
    objects: Sequence[Object]
    lights: Sequence[PointLight] = ()
    layer: str | None = None


@dataclass(frozen=True)
class Row:
    """`options` are those of the render. `tolerance` is relative, and comes on top of the noise."""

    tiles: Sequence[Tile]
    options: dict[str, Any] = field(default_factory=dict)
    environment: Any = 1
    camera: Camera = _CAMERA
    tolerance: float = 0.01

    def scene(self) -> Scene:
        """The scene has a camera for each tile, in their order."""
        objects, lights, cameras = [], [], []
        for index, tile in enumerate(self.tiles):
            offset = np.array([_SPACING * (index - len(self.tiles) // 2), 0, 0])
            shift = transform(translate=offset)
            objects += [item.replace(transform=shift @ item.transform) for item in tile.objects]
            lights += [light.replace(position=offset + light.position) for light in tile.lights]
            cameras.append(self.camera.replace(position=offset + self.camera.position, target=offset))
        return Scene(objects, lights=lights, cameras=cameras, environment=self.environment)


def _slab(material: Material, medium: Medium | None = None, **steps: Any) -> Object:
    return card(material, BOX, **{"scale": (4, 4, _DEPTH)} | steps).replace(medium=medium)


def _ceiling(radiance: float) -> Object:
    """A lamp just behind the camera, so wide that it hides all but a thousandth of the sky."""
    return card(Lambert(0, emission=radiance), translate=(0, 0, 0.6), rotate=(180, 0, 0), scale=40)


def _half_roof() -> Object:
    """A black card just behind the camera, which hides half of the sky."""
    return card(_BLACK, translate=(20, 0, 0.6), scale=(40, 80, 1))


def _square_form_factor(ratio: float) -> float:
    """From a point to a square straight above it, whose half width is `ratio` times its distance."""
    sine = ratio / math.hypot(1, ratio)
    return 4 / math.pi * sine * math.atan(sine)


def _lights() -> Row:
    """The sky is a map whose upper half is 1.5 and lower half 0.5. By symmetry, a wall gets their mean."""
    above: dict[str, Any] = {"position": (0, 0, 1), "intensity": math.pi}
    ring = [PointLight((math.cos(turn), math.sin(turn), 1), intensity=math.pi) for turn in range(4)]
    panel = PanelLight(direction=(0, 0, -1), size=0.02, profile=Profile([2, 2, 0], [0, 20, 40]), **above)
    slide = np.broadcast_to(BLUE, (2, 2, 3))
    veil = Lambert(0, emission=BLUE, opacity=0.5, additive_emission=True)
    spot = Texture(np.pad(np.full((8, 8), 20, np.float32), 28), filter="nearest")
    lamp = card(Lambert(0, emission=spot), translate=(0, 0, 0.6), rotate=(180, 0, 0), scale=1.2)
    lamp_and_sky = 20 * _square_form_factor(1 / 8) + 1 - _square_form_factor(1)
    wall = [card(_MATTE)]
    return Row(
        [
            Tile("an environment map", PAINT, wall),
            Tile("four point lights", PAINT * (1 + 4 / 2**1.5), wall, ring),
            Tile("a spot light", 2 * PAINT, wall, [SpotLight(direction=(0, 0, -1), inner_angle=20, **above)]),
            Tile("a projector", PAINT * (1 + BLUE), wall, [ProjectorLight(image=slide, **above)]),
            Tile("a panel with a profile", 3 * PAINT, wall, [panel]),
            Tile("a textured lamp", PAINT * lamp_and_sky, [*wall, lamp]),
            Tile("an additive emitter", BLUE, [card(veil), card(_BLACK, translate=(0, 0, -0.1))]),
        ],
        environment=np.broadcast_to(np.repeat([1.5, 0.5], 4)[:, None, None], (8, 16, 3)),
    )


def _surfaces() -> Row:
    """The bump map rises by 1 in 4, and the normal map leans as far. Each is lit from straight above."""
    pair = Texture(np.array([[PAINT, BLUE]], np.float32))
    ramp = Texture(np.linspace(1 / 16, 15 / 16, 8, dtype=np.float32)[None, :, None].repeat(3, 2))
    leaning = np.array([0.25, 0, 1]) / math.hypot(0.25, 1)
    tilt = Texture(np.full((2, 2, 3), (1 + leaning) / 2, np.float32))
    with_tangents = QUAD.replace(normals=[(0, 0, 1)] * 4, tangents=[(1, 0, 0, 1)] * 4)
    lamp = [PointLight((0, 0, 1), intensity=math.pi)]
    instance = card(_MATTE, rotate=(0, 0, 30), scale=0.1).replace(movable=True)
    return Row(
        [
            Tile("a texture", (PAINT + BLUE) / 2, [card(Lambert(pair))], lamp),
            Tile("a sparse set of UDIM tiles", BLUE, [card(Lambert(_sparse_tiles()))], lamp),
            Tile("a normal map", PAINT * leaning[2], [card(Lambert(PAINT, normal_map=tilt), with_tangents)], lamp),
            Tile("a bump map", PAINT * leaning[2], [card(Lambert(PAINT, bump_map=ramp, bump_scale=0.25))], lamp),
            Tile("a half-opaque surface", PAINT / 2, [card(Lambert(PAINT, opacity=0.5))], lamp),
            Tile("an instance", PAINT, [instance], lamp),
            Tile("a sphere", PAINT, [card(_MATTE, shapes.sphere(8, exact=True), translate=(0, 0, -1))], lamp),
            Tile("the layer of albedo", (PAINT + BLUE) / 2, [card(Lambert(pair))], layer="albedo"),
        ],
        {"aovs": ["albedo"]},
        environment=0,
    )  # fmt: skip


def _sparse_tiles() -> Texture:
    """A gap, a blue tile and a painted one, side by side."""
    atlas = Atlas(tiles := ((1002, 2, 2), (1003, 2, 2)))
    stored = np.zeros((1, atlas.stored_texels, 3), np.float32)
    atlas.tile(stored, -1, 1)[...], atlas.tile(stored, -1, 2)[...] = BLUE, PAINT
    return Texture(stored, tiles=tiles, wrap=("clamp", "clamp"))


def _patterns() -> Row:
    """The lamp is straight above. The camera sees the middle of each card, and so little of it that it is all alike."""
    # Halfway from the origin to the next point along X, the blend departs from a half by 0.982 / 8 times the
    # difference of their gradients along X, which Jenkins's hash makes 0 and 1.
    noise = Noise(PAINT, BLUE, scale=1e-3, translate=(-500, 0, 0), octaves=1, space="object")
    amount = 0.5 + 0.982 / 8 * (0 - 1)
    pair = Texture(np.array([[PAINT, BLUE]], np.float32), filter="nearest")
    slope = Lambert(PAINT, bump_map=Ramp(), bump_scale=0.25)
    lamp = [PointLight((0, 0, 1), intensity=math.pi)]
    tiles = [
        Tile("a checker", BLUE, [card(Lambert(Checker(PAINT, BLUE, scale=(3, 1))))], lamp),
        Tile("noise", PAINT + amount * (BLUE - PAINT), [card(Lambert(noise))], lamp),
        Tile("a mixed ramp", (3 * PAINT + BLUE) / 4, [card(Lambert(MixTexture(PAINT, Ramp([PAINT, BLUE]))))], lamp),
        Tile("arithmetic", PAINT**2, [card(Lambert(Arithmetic("power", Ramp([PAINT, PAINT]), 2)))], lamp),
        Tile("cells", 0.5**0.5, [card(Lambert(Cells(scale=1e-3, jitter=0, dimensions=2, space="object")))], lamp),
        Tile("procedural opacity", PAINT / 2, [card(Lambert(PAINT, opacity=Ramp()))], lamp),
        Tile("a projection", BLUE, [card(Lambert(Triplanar(pair, translate=(-0.25, 0, 0))))], lamp),
        Tile("a procedural bump map", PAINT / math.hypot(0.25, 1), [card(slope)], lamp),
    ]  # fmt: skip
    return Row(tiles, environment=0)


def _reflection() -> Row:
    """Head-on, a white metal has a BRDF of 1 / (4 pi alpha^2). GGX with an alpha of 1 reflects 1 - ln 2 in all."""

    def metal(**fields: Any) -> list[Object]:
        return [card(CookTorrance(1, metallic=1, **fields))]

    lamp = [PointLight((0, 0, 1), intensity=math.pi)]
    return Row(
        [
            Tile("GGX", 1 - math.log(2) + 1 / 4, metal(roughness=1), lamp),
            Tile("Beckmann", 1 + 1 / (4 * 0.25**2), metal(roughness=0.5, distribution="beckmann"), lamp),
            Tile("an energy-preserving metal", 1, metal(roughness=0.8, energy_preserving=True)),
            Tile("an unlit surface", BLUE, [card(Unlit(BLUE))]),
        ]
    )


def _glass() -> Row:
    absorption = 4 * BLUE

    def seen_in_slab(degrees: float) -> np.ndarray:
        """The sum over all reflections within it. The length of a crossing depends on the refracted angle."""
        angle = math.radians(degrees)
        reflected = fresnel(1.5, math.cos(angle))
        kept = np.exp(-absorption * _DEPTH / math.sqrt(1 - (math.sin(angle) / 1.5) ** 2))
        return reflected + (1 - reflected) ** 2 * kept / (1 - reflected * kept)

    tinted = Glass(absorption=absorption)
    clear = Glass(ior=1, base_color=PAINT, thin_walled=True)
    pane = card(clear, translate=(0, 0, 0.1), scale=40)
    return Row(
        [
            Tile("a tilted slab", seen_in_slab(45), [_slab(tinted, rotate=(45, 0, 0))]),
            Tile("a dispersive slab", seen_in_slab(0), [_slab(tinted.replace(abbe=60))]),
            Tile("a pane that is no bounce", PAINT, [card(clear.replace(null_transmission=True))]),
            Tile("light through a pane", 2 * PAINT**2, [card(Lambert(1)), pane, _ceiling(2)]),
        ]
    )


def _layers() -> Row:
    mirror = CookTorrance(PAINT, metallic=1, roughness=0)
    # An index of 3 reflects a quarter in air, and a ninth under a coat of 1.5.
    coated = _F0 + (1 - _F0) ** 2 / (9 - _F0)
    # Each face of this film reflects R = 1/9. It is too thick for interference, so in all it reflects 2R / (1 + R).
    film = CookTorrance(0, roughness=0, ior=4, iridescence=1, iridescence_ior=2, iridescence_thickness=1e5)
    glowing = CookTorrance(0, specular=0, clearcoat=1, emission=BLUE)
    halves = (
        "base_metalness",
        "specular_roughness",
        "thin_film_weight",
        "coat_weight",
        "coat_roughness",
        "fuzz_weight",
    )
    return Row(
        [
            Tile("a clear coat", _F0 + (1 - _F0) * PAINT, [card(mirror.replace(clearcoat=1))]),
            Tile("a coated emitter", _F0 + (1 - _F0) * BLUE, [card(glowing)]),
            Tile("white sheen on a white mirror", 1, [card(_MIRROR.replace(sheen_color=1, sheen_roughness=0.7))]),
            Tile("a thick film", 0.2, [card(film)]),
            Tile("diffuse transmission", PAINT / 4 + BLUE, [card(DiffuseTransmission(PAINT / 4, transmittance=BLUE))]),
            Tile("a mix", 0.75 * PAINT + 0.25 * BLUE, [card(Mix(materials=(_MATTE, Lambert(BLUE)), weight=0.25))]),
            Tile("a coated conductor", coated, [card(CoatedConductor(eta=3, k=0))]),
            Tile("white plastic", 1, [card(Plastic(1, max_depth=100))]),
            Tile("OpenPBR's paint", _F0 + (1 - _F0) * PAINT, [card(OpenPBR(PAINT, specular_roughness=0))]),
            Tile("white OpenPBR with all its layers", 1, [card(OpenPBR(1, **dict.fromkeys(halves, 0.5)))]),
        ]
    )  # fmt: skip


def _media() -> Row:
    """A deep medium of albedo w reflects 1 - H(1) sqrt(1 - w) head-on (Chandrasekhar, Radiative Transfer, 1950)."""
    kept = np.exp(-4 * PAINT * _DEPTH)
    glowing = Medium(absorption=4 * PAINT, emission=BLUE)
    graded = Medium(absorption=4 * PAINT, density=np.array([0.25, 0.5, 1.5, 1.75]).reshape(4, 1, 1))
    one = np.ones((1, 1, 1))
    scaled = Medium(
        scattering=4 * PAINT, emission=BLUE / 2, density=one, emission_scale=2 * one, scattering_scale=0 * one
    )
    with_glow = kept + BLUE / (4 * PAINT) * (1 - kept)
    deep = Medium(absorption=20, scattering=20)
    h_of_one = 1.25126  # This is H(1) for an albedo of a half.
    wax = CookTorrance(1, specular=0, mean_free_path=(_DEPTH,) * 3)
    return Row(
        [
            Tile("absorption and emission", with_glow, [_slab(_CLEAR, glowing)]),
            Tile("a grid of densities", kept, [_slab(_CLEAR, graded)]),
            Tile("grids that scale emission and scattering", with_glow, [_slab(_CLEAR, scaled)]),
            Tile("scattering", 4 * (1 - h_of_one * math.sqrt(0.5)), [_slab(_CLEAR, deep), _ceiling(4)]),
            Tile("white subsurface scattering", 1, [_slab(wax, scale=_DEPTH)]),
        ],
        {"spp": 256},
    )


def _photons() -> Row:
    """A spot light reaches the floor only by way of a small mirror, which shows it at (-2, 0, 3)."""
    mirror = card(_MIRROR, rotate=(0, 90, 0), translate=(-1, 0, 1.5), scale=0.2)
    spot = SpotLight((0, 0, 3), direction=(-2, 0, -3), intensity=100, inner_angle=10, outer_angle=15)
    tile = Tile("a caustic", PAINT / math.pi * 100 * 3 / 13**1.5, [card(_MATTE), mirror], [spot])
    return Row([tile], {"integrator": "photon"}, 0, _CAMERA.replace(height=0.1), tolerance=0.05)


def _motion() -> Row:
    """The cameras rise by a metre while the shutter is open. Each card hides the sky for a known share of that time."""
    tall = QUAD.replace(positions=QUAD.positions * (1, 4, 1))
    sliding = card(_MATTE, tall, translate=(-2, 0, 0)).replace(motion=Motion(velocity=(4, 0, 0)))
    narrow, wide = (
        tall.replace(positions=tall.positions * (width, 1, 1) + (width / 2, 0, 0)) for width in (1, 5)
    )
    growing = card(_MATTE, narrow, translate=(-2, 0, 0)).replace(
        motion=Motion(times=(0, 1), meshes=(narrow, wide))
    )
    torch = PointLight((0, 0, 1), intensity=math.pi, motion=Motion(velocity=(0, 1, 0)))
    return Row(
        [
            Tile("a moving camera", 1 - 0.5 * (1 - PAINT), [card(_MATTE, translate=(0, 0.5, 0), scale=0.5)]),
            Tile("a moving object", 1 - 0.25 * (1 - PAINT), [sliding]),
            Tile("a mesh that deforms", 1 - 0.75 * (1 - PAINT), [growing]),
            Tile("a light that follows the camera", 2 * PAINT, [card(_MATTE, tall)], [torch]),
        ],
        {"shutter": 1},
        camera=_CAMERA.replace(motion=Motion(velocity=(0, 1, 0))),
    )  # fmt: skip


def _lenses() -> Row:
    """A fisheye sees a ring of sky, between a black ball and its image circle. Its frame is pi focal lengths wide."""
    inner, outer = (angle - 0.1 * angle**3 for angle in (math.radians(30), math.radians(80)))
    ball = card(_BLACK, shapes.sphere(8, exact=True), scale=0.25)
    camera = Camera((0, 0, 0.5), projection="fisheye", fov=180, distortion=(-0.1, 0, 0, 0), image_circle=160)
    return Row([Tile("a fisheye", (outer**2 - inner**2) / math.pi, [ball])], camera=camera)


def _interiors() -> Row:
    """The rays of half of the image start within the glass, 0.1 m from its far side."""
    glass = card(Glass(ior=1, absorption=10 * PAINT), BOX, translate=(0.5, 0, 0.5), scale=(1, 1, 0.2))
    return Row([Tile("a camera that is half within glass", (1 + np.exp(-PAINT)) / 2, [glass])])


def _compositing() -> Row:
    """The clamp would cut a pilot's paths."""
    hidden = card(Lambert(BLUE), translate=(0, 0, 0.4), scale=0.03).replace(visible_to_camera=False)
    return Row(
        [
            Tile("a holdout", 1, [card(_MATTE).replace(holdout=True)]),
            Tile("an object hidden from the camera", PAINT, [card(_MATTE), hidden]),
            Tile("a shadow catcher", 0.5, [card(_MATTE).replace(shadow_catcher=True), _half_roof()]),
            Tile("a clamp", 2, [card(Lambert(0, emission=4))]),
            Tile("the layer of direct light", PAINT, [card(_MATTE)], layer="direct_diffuse"),
        ],
        {"spp": 256, "pilot": False, "clamp": 2, "smooth_terminator": True, "aovs": ["direct_diffuse"]},
    )


def _baking() -> Row:
    """The first object is baked."""
    tile = Tile("baked ambient occlusion", 0.5, [card(_MATTE, scale=0.02), _half_roof()])
    return Row([tile], {"kind": "ao", "ao_radius": 100, "uv_set": 0})


def _raster() -> Row:
    pair = Texture(np.array([[PAINT, BLUE]], np.float32))
    lamp = [SpotLight((0, 0, 1), direction=(0, 0, -1), intensity=math.pi, inner_angle=20)]
    blocker = card(_BLACK, translate=(0, 0, 0.6), scale=0.2)
    return Row(
        [
            Tile("a texture", (PAINT + BLUE) / 2, [card(Lambert(pair))], lamp),
            Tile("a highlight", PAINT / 4, [card(CookTorrance(PAINT, metallic=1, roughness=1))], lamp),
            Tile("a shadow", BLUE, [card(Lambert(PAINT, emission=BLUE)), blocker], lamp),
            Tile("blending", BLUE / 2, [card(Unlit(BLUE, opacity=0.5))]),
        ],
        environment=0,
    )


ROWS: dict[str, Callable[[], Row]] = {
    "lights": _lights,
    "surfaces": _surfaces,
    "patterns": _patterns,
    "reflection": _reflection,
    "glass": _glass,
    "layers": _layers,
    "media": _media,
    "photons": _photons,
    "motion": _motion,
    "lenses": _lenses,
    "interiors": _interiors,
    "compositing": _compositing,
    "baking": _baking,
    "raster": _raster,
}
