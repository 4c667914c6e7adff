"""Graphs of nodes become textures that give what MaterialX's own shaders do."""

import numpy as np
import pytest
from PIL import Image

import pathtracer as pt
from tests.conftest import installed
from tests.support.mtlx_document import Typed, color, drawn_by_materialx, file, grid, material, node, write
from tests.support.reference_patterns import reference

SIDE = 16
ST, P = node("texcoord", "vector2"), node("position", "vector3")
S, T = (node("extract", "float", ST, index=index) for index in range(2))
X = node("dotproduct", "float", in1=P, in2=(1.3, 0.41, 0.2))
PHOTO = node("image", "color3", file=file("a.png"))
FILM = node("image", "color4", file=file("b.png"))
MASK = node("image", "float", file=file("b.png"))
RED, BLUE = color(0.9, 0.1, 0.2), color(0.1, 0.3, 0.7)
BLOTS = node("noise3d", "color3", amplitude=(0.4, 0.5, 0.3), pivot=0.5)


FINE_ST, FINE_P = (
    node("multiply", "vector2", in1=ST, in2=(5, -3)),
    node("multiply", "vector3", in1=P, in2=3.1),
)
GLAZE = color(0.2, 0.4, 0.6, 0.7)
CONDITIONS = "ifgreater", "ifgreatereq", "ifequal"
BLENDS = "plus", "minus", "difference", "screen", "burn", "dodge", "overlay"


def shown(vector):
    return node("convert", "color3", vector)


def three(*parts):
    return node("combine3", "color3", **{f"in{index + 1}": part for index, part in enumerate(parts)})


def of(category, *arguments, **inputs):
    return node(category, "float", *arguments, **inputs)


def placed(**inputs):
    return node(
        "image", "color3", file=file("a.png"), texcoord=node("place2d", "vector2", texcoord=ST, **inputs)
    )


def fourth(vector):
    return three(*(of("extract", vector, index=index) for index in (3, 2, 0)))


def ramp(**inputs):
    stops = {"color1": color(1.0, 0, 0, 1), "color2": color(0, 1.0, 0.5, 1), "color3": color(0.2, 0, 1.0, 1)}
    ends = {"interval1": 0.1, "interval2": 0.4, "interval3": 0.8}
    return node("convert", "color3", node("ramp", "color4", num_intervals=3, **stops, **ends, **inputs))


PLACEMENT = {"pivot": (0.3, 0.6), "scale": (0.7, 1.6), "rotate": 25.0, "offset": (0.2, -0.1)}
# Each of these stays one image, with a scale and an offset.
IMAGES = {
    "image": PHOTO,
    "place2d": placed(**PLACEMENT),
    "place2d in the other order": placed(**PLACEMENT, operationorder=1),
    "tiledimage": node("tiledimage", "color3", file=file("a.png"), uvtiling=(2, 3), uvoffset=(0.1, 0.3)),
    "gltf_image": node("gltf_image", "color3", file=file("a.png"), factor=RED, **PLACEMENT),
    "UsdTransform2d": node(
        "image", "color3", file=file("a.png"),
        texcoord=node("UsdTransform2d", "vector2", ST, rotation=30.0, scale=(2, 0.5), translation=(0.1, 0.4)),
    ),
    "mix of colours": node("mix", "color3", fg=RED, bg=BLUE, mix=MASK),
    "remap": node("remap", "color3", PHOTO, inlow=0.1, inhigh=0.8, outlow=0.3, outhigh=0.5),
    "invert and contrast": node("contrast", "color3", node("invert", "color3", PHOTO), amount=0.7),
    "alpha": node("convert", "color3", of("extract", FILM, index=3)),
    "one channel twice": three(*[node("separate3", "multioutput", PHOTO).out("outr", "float")] * 2, 0.5),
}  # fmt: skip
GRAPHS = {
    "swizzle": fourth(FILM),
    "two channels of one image": three(*(of("extract", PHOTO, index=index) for index in (0, 1, 1))),
    "mix of images": node("mix", "color3", fg=PHOTO, bg=placed(**PLACEMENT), mix=MASK),
    "mix past its ends": node("mix", "color3", fg=PHOTO, bg=RED, mix=X),
    "divide": node("divide", "color3", in1=PHOTO, in2=node("add", "color3", in1=BLOTS, in2=1.0)),
    "power, min, max": three(of("power", in1=S, in2=T), of("min", in1=S, in2=X), of("max", in1=X, in2=0.2)),
    "modulo, fract, sign": three(of("modulo", in1=X, in2=0.3), of("fract", X), of("sign", X)),
    "floor, ceil, round": three(of("floor", X), of("ceil", X), of("round", X)),
    "sin, cos, tan": three(of("sin", X), of("cos", X), of("tan", S)),
    "asin, acos, atan2": three(of("asin", S), of("acos", T), of("atan2", iny=X, inx=T)),
    "sqrt, ln, exp": three(of("sqrt", S), of("ln", T), of("exp", X)),
    "absval, clamp, smoothstep": three(of("absval", X), of("clamp", X, high=0.6), of("smoothstep", X, low=-0.5)),
    "conditions": three(*(of(kind, value1=S, value2=T, in1=X, in2=0.3) for kind in CONDITIONS)),
    "switch": node("switch", "color3", in1=RED, in2=PHOTO, in3=BLUE, which=of("multiply", in1=S, in2=3.0)),
    "range": node("range", "color3", PHOTO, inlow=0.1, gamma=2.2, outhigh=0.7, doclamp=True),
    **{kind: node(kind, "color3", fg=BLOTS, bg=PHOTO, mix=0.7) for kind in BLENDS},
    **{kind: fourth(node(kind, "color4", fg=FILM, bg=GLAZE, mix=0.8)) for kind in ("over", "in", "out", "mask")},
    **{kind: node(kind, "color3", PHOTO, mask=S) for kind in ("inside", "outside")},
    **{kind: fourth(node(kind, "color4", FILM)) for kind in ("premult", "unpremult", "luminance")},
    "saturate": node("saturate", "color3", PHOTO, amount=0.4),
    "rgbtohsv": node("rgbtohsv", "color3", PHOTO),
    "hsvtorgb": node("hsvtorgb", "color3", three(S, T, 0.8)),
    "hsvadjust": node("hsvadjust", "color3", PHOTO, amount=(0, 0.6, 1.2)),
    "colorcorrect": node("colorcorrect", "color3", PHOTO, saturation=0.8, gamma=1.3, lift=0.1, gain=0.9, exposure=0.5),
    "vectors": shown(node("crossproduct", "vector3", in1=node("normalize", "vector3", P), in2=(1, 2, 3))),
    "rotate3d": node("convert", "color3", node("rotate3d", "vector3", P, amount=40.0, axis=(1, 2, 3))),
    "transformmatrix": node(
        "convert", "color3", node("transformmatrix", "vector3", P, mat=Typed("matrix33", tuple(range(9))))
    ),
    "magnitude": three(of("magnitude", P), of("distance", in1=ST, in2=(0.2, 0.3)), 0.0),
    "ramplr, ramptb": three(of("ramplr", valuel=0.2, valuer=0.9), of("ramptb", valuet=0.2, valueb=0.9), 0.0),
    "splitlr": three(of("round", of("splitlr", valuer=1.0, center=0.25)), S, T),
    "splittb": three(of("round", of("splittb", valuet=1.0)), S, T),
    "ramp4": node("ramp4", "color3", valuetl=RED, valuetr=BLUE, valuebr=color(1.0, 1, 0)),
    **{f"ramp {kind}": ramp(type=kind, interpolation=kind % 3) for kind in range(4)},
    "checkerboard": node("checkerboard", "color3", color1=RED, color2=PHOTO, uvtiling=(3, 5)),
    "noise3d": BLOTS,
    "noise2d": fourth(node("noise2d", "color4", texcoord=node("multiply", "vector2", in1=ST, in2=(5, 3)))),
    "fractal2d": fourth(node("fractal2d", "color4", octaves=2)),
    "fractal3d": three(of("fractal3d", octaves=4, lacunarity=1.7, diminish=0.6, amplitude=0.5), 0.0, S),
    "cellnoise": three(of("cellnoise2d", texcoord=FINE_ST), of("cellnoise3d", position=FINE_P), 0.0),
    "worleynoise2d": shown(node("worleynoise2d", "vector3", texcoord=FINE_ST, jitter=0.7)),
    "worleynoise3d": shown(node("worleynoise3d", "vector3", position=FINE_P)),
    "solid cells": three(of("worleynoise2d", texcoord=FINE_ST, style=1), of("worleynoise3d", style=1), 0.0),
    "unifiednoise3d": three(*(of("unifiednoise3d", type=kind, freq=(2, 3, 4)) for kind in (0, 2, 3))),
    "colour spaces": node(
        "mix", "color3", fg=color(0.5, 0.4, 0.3, space="acescg"), bg=color(0.2, 0.5, 0.7, space="srgb_texture"), mix=S
    ),
}  # fmt: skip


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    installed("MaterialX")
    folder, random = tmp_path_factory.mktemp("graphs"), np.random.default_rng(0)
    for name, channels in (("a.png", 3), ("b.png", 4)):
        Image.fromarray(random.integers(30, 256, (SIDE, SIDE, channels), np.uint8)).save(folder / name)
    return folder


def both(gl, folder, graph, **options):
    """Returns our texture, and its errors."""
    unlit = material("surface_unlit", emission_color=graph)
    path = write(folder / "graph.mtlx", unlit, attributes='colorspace="lin_rec709"')
    texture = pt.material(path, **options).emission
    uv, position = grid(SIDE)
    expected = drawn_by_materialx(gl, path, graph.name, SIDE)
    assert np.ptp(expected, axis=0).max() > 0.1
    return texture, reference(texture, uv, position, position) - expected


@pytest.mark.parametrize("name", IMAGES | GRAPHS)
def test_a_graph_gives_what_the_shader_of_materialx_does(gl, folder, name):
    texture, errors = both(gl, folder, (IMAGES | GRAPHS)[name], strict=True)
    assert abs(errors).max() < 1e-3
    assert isinstance(texture, pt.Texture) or name not in IMAGES


def test_a_graph_that_is_too_large_becomes_an_image(gl, folder):
    with pytest.warns(pt.PathtracerWarning, match="computed once for each texel"):
        texture, errors = both(gl, folder, node("colorcorrect", "color3", PHOTO, hue=0.2, gamma=1.3))
    assert isinstance(texture, pt.Texture) and abs(errors).max() < 1e-3


def test_heights_become_the_normals_that_materialx_makes_of_them(gl, folder):
    """The heights are a plane, where the two ways of taking differences agree."""
    rows, columns = np.indices((SIDE, SIDE))
    Image.fromarray((5 * rows + 9 * columns).astype(np.uint8)).save(folder / "plane.png")
    turned = node("place2d", "vector2", texcoord=ST, pivot=(0.5, 0.5), rotate=30.0, scale=(2, 3))
    normals = node(
        "heighttonormal", "vector3", of("image", file=file("plane.png"), texcoord=turned), scale=40.0
    )
    graph = node("add", "color3", in1=node("convert", "color3", normals), in2=S)
    assert abs(both(gl, folder, graph, strict=True)[1]).max() < 1e-3
