"""Judges the viewer's frames of every model, right and with each bug.

Run it as `python -m tests.comparison.engine.survey [MODEL ...]`.
"""

import os
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import pathtracer as pt
from tests.comparison.engine.staging import MODELS, sky, stage
from tests.comparison.engine.viewer import Viewer
from tools.opengl import new_context

SIZE = (256, 192)
# The options of the viewer, and of its frame.
MODES = {
    "plain": ({"mipmaps": False}, {}),
    "mipmaps": ({}, {"target": "f1"}),
    "MSAA": ({"mipmaps": False, "srgb_formats": False}, {"samples": 4, "target": "f1"}),
    "mipmaps and MSAA": ({"srgb_formats": False}, {"samples": 4, "target": "f2"}),
}
_KINDS = (
    "roughness-not-squared metallic-roughness-swapped color-not-decoded normal-green-flipped data-decoded-as-srgb "
    "normal-map-ignored normals-not-renormalized normals-not-inverse-transposed tangent-handedness-ignored v-flipped "
    "texture-transform-ignored diffuse-without-pi diffuse-not-removed-from-metals fresnel-missing fresnel-f0-wrong "
    "geometry-term-wrong light-falloff-wrong spot-cone-wrong environment-turned environment-mirrored"
)
# The viewer's name of each bug, and the cause that it should get.
BUGS = {kind: kind for kind in _KINDS.split()} | dict.fromkeys(
    ("nothing-culled", "double-sided-culled"), "back-faces-culled-wrongly"
)
BUGS["specular-scale-wrong"] = "specular-scale-wrong"


def draw(gl, path, mode, bugs=(), has_sky=False, size=SIZE):
    setup, options = MODES[mode]
    return Viewer(gl, path, bugs, sky=sky() if has_sky else None, **setup).frame(size, **options)


def judge(scene, frame, has_sky=False, **options):
    """The manual's recipe."""
    return pt.compare(scene, frame, max_bounces=1, shadows=False, env=sky() if has_sky else None, **options)


def is_visible(frame, right):
    """Whether over 1% of the pixels change by more than 2% of the value plus 0.01, and by more than one code."""
    first, second = (
        (each / 255) ** 2.2 if each.dtype == np.uint8 else each.astype(float) for each in (frame, right)
    )
    is_more = np.abs(frame.astype(float) - right) > (frame.dtype == np.uint8)
    return (is_more & (np.abs(first - second) > 0.02 * (second + 0.01))).any(axis=2).mean() > 0.01


def main(names):
    warnings.simplefilter("ignore", pt.PathtracerWarning)
    gl, counts = new_context(), Counter()
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            path = stage(Path(os.environ["PATHTRACER_CORPUS"]), name, Path(folder))
            scene = pt.load(path)
            for mode in MODES:
                result = judge(scene, draw(gl, path, mode))
                counts.update(["right", *["right and passed"] * bool(result)])
                print(
                    f"{name}, {mode}: {result.verdict}, {result.to_dict()['judged']:.0%} judged", flush=True
                )
            for index, (bug, kind) in enumerate(BUGS.items(), MODELS.index(name)):
                mode, has_sky = list(MODES)[index % len(MODES)], bug.startswith("environment")
                frame = draw(gl, path, mode, [bug], has_sky)
                if is_visible(frame, draw(gl, path, mode, (), has_sky)):
                    result = judge(scene, frame, has_sky)
                    causes = result.causes
                    outcome = "true cause first" if causes and causes[0].kind == kind else "other"
                    counts.update(["visible", outcome, f"verdict {result.verdict}"])
                    counts["wrong and sure"] += any(cause.sure and cause.kind != kind for cause in causes)
                    found = [cause.kind + "?" * (not cause.sure) for cause in causes]
                    print(f"{name}, {mode}, {bug}: {outcome}: {result.verdict} {found}", flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main(sys.argv[1:] or MODELS)
