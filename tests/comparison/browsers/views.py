"""The views that the engines draw: a model of the corpus under one kind of light, with or without shadows."""

from pathlib import Path
from typing import NamedTuple

import OpenImageIO

import pathtracer as pt
from tests.comparison.engine.staging import stage

# The allowances and the search were set on the first list, and the second gives the manual's figures.
TUNED = (
    *("Duck", "Suzanne", "NormalTangentTest", "ClearCoatTest", "SheenChair", "LightsPunctualLamp"),
    *("Fox", "NegativeScaleTest", "TextureTransformTest", "VertexColorTest"),
)
HELD_OUT = (
    *("SpecularTest", "MetalRoughSpheresNoTextures", "AlphaBlendModeTest"),
    *("TextureCoordinateTest", "TextureSettingsTest", "Box With Spaces"),
)
# A bias along the normals blackens the back of a two-sided face in both engines, so these get a bias in depth alone.
_SHOWING_BACKS = ("TextureCoordinateTest", "TextureSettingsTest")
_SPOT = {"innerConeAngle": 0.1, "outerConeAngle": 0.45}
_LAMPS = {
    "point": ({"type": "point", "intensity": 20, "range": 7, "color": (0.8, 0.9, 1)}, (1.9, 1.8, 1.7)),
    "spot": ({"type": "spot", "intensity": 28, "spot": _SPOT}, (-1.2, 2.2, 2.6)),
    "directional": ({"type": "directional", "intensity": 2.2, "color": (1, 0.9, 0.8)}, (-1.5, 3, 3.5)),
}
LIGHTS = (*_LAMPS, "sky")
MODES = {"canvas": {}, "MSAA": {"antialias": True}, "floats": {"linear": True}}


class View(NamedTuple):
    """A view with shadows has a floor. Under a sky it has a spot too, since a sky casts none in an engine."""

    model: Path
    sky: Path | None
    shadows: bool
    shows_backs: bool

    def frame(self, engine, size=(256, 192), **options):
        options = {"shadows": self.shadows, "showsBacks": self.shows_backs} | options
        return engine.frame(self.model, size, sky=self.sky, **options)

    def judge(self, frame, **options):
        return pt.compare(self.model, frame, max_bounces=1, shadows=self.shadows, env=self.sky, **options)


def radiance_file(source, folder):
    """Both engines read Radiance files."""
    path = folder / f"{source.stem}.hdr"
    if not path.exists():
        assert OpenImageIO.ImageBuf(pt.read_image(source).rgb.clip(0).copy()).write(str(path))
    return path


def view_of(corpus, folder, name, light, shadows, sky=None):
    """The sky is a studio for every other model, and else a sunrise with a small sun."""
    lamps = [_LAMPS[light]] if light in _LAMPS else [_LAMPS["spot"]] * shadows
    model = stage(
        corpus, name, folder / f"{name}-{light}-{shadows}", lamps, is_plain=False, has_floor=shadows
    )
    sky = sky or ("sunrise.exr", "studio.exr")[(len(name) + shadows) % 2]
    sky = None if light in _LAMPS else radiance_file(corpus / "env" / sky, folder)
    return View(model, sky, shadows, name in _SHOWING_BACKS)
