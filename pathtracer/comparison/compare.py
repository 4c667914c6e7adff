"""The function `compare`, which judges an image against another or against a scene."""

import os
from typing import Any

from pathtracer.comparison.diagnosis import Diagnosis
from pathtracer.comparison.image_causes.diagnose import diagnose
from pathtracer.comparison.result import Comparison
from pathtracer.comparison.verdict.criteria import FRAME_TOLERANCE, Criteria
from pathtracer.comparison.verdict.frame import Source, load_frame
from pathtracer.comparison.verdict.judgement import judge
from pathtracer.comparison.verdict.pair import make_pair
from pathtracer.errors import InputError
from pathtracer.film.tonemap import tonemap_or_view
from pathtracer.formats.load import is_scene_file
from pathtracer.scene.scene import Scene


def compare(
    reference: Source | Scene,
    candidate: Source,
    *,
    tolerance: float | None = None,
    outliers: float = 0.01,
    exposure: float = 0,
    tonemap: str = "none",
    view: str | None = None,
    mask: Source | None = None,
    silhouettes: bool = True,
    layer: str | None = None,
    reference_layer: str | None = None,
    color_space: str | None = None,
    reference_color_space: str | None = None,
    engine: str | os.PathLike[str] | None = None,
    baseline: Source | None = None,
    diagnosis: bool = True,
    **options: Any,
) -> Comparison:
    """Judge `candidate` against `reference`. Each is an Image, an array or a path.

    Arrays of floats are linear and premultiplied; arrays of uint8 or uint16 are sRGB, with straight alpha.
    `tolerance` is relative to the reference plus 0.01, and `outliers` is the fraction of pixels that may exceed it.
    If one image is display-referred, the other goes through `exposure` (in stops) and `tonemap` or `view` first.
    Pixels where `mask` is zero are left out, and so are silhouettes if `silhouettes` is false.
    `layer` and `reference_layer` choose from the layers of EXR files. Files are converted from the colour space that
    they name; `color_space` and `reference_color_space` name that of a file or an array in its place.

    `reference` may be a scene, or its file, and `options` are then those of `render`. The candidate is judged as an
    engine's frame, and its shader's bugs are named. `tolerance` defaults to 0.005 then, and else to 0.02.
    `engine` names the conventions that it follows, or their TOML file; without it they are fitted. `baseline` is a good
    frame of the same engine, against which only what has changed is judged. Without `diagnosis`, no cause is sought.
    """
    is_scene = isinstance(reference, Scene) or (
        isinstance(reference, str | os.PathLike) and is_scene_file(reference)
    )
    if tolerance is None:
        tolerance = FRAME_TOLERANCE if is_scene else Criteria().tolerance
    tonemap = tonemap_or_view(tonemap, view)
    criteria = Criteria(
        tolerance=tolerance, outliers=outliers, exposure=exposure, tonemap=tonemap, silhouettes=silhouettes
    )
    if is_scene or isinstance(reference, Scene):
        from pathtracer.comparison.engine.compare_frame import compare_frame

        if reference_layer is not None:
            raise InputError("reference_layer: only an EXR file has layers")
        if reference_color_space is not None:
            raise InputError("reference_color_space: applies only to a file or an array")
        source: Any = reference
        options.setdefault("name", "the scene" if isinstance(reference, Scene) else str(reference))
        good = None if baseline is None else load_frame(baseline, "baseline", layer, color_space)
        options |= {"engine": engine, "baseline": good, "diagnosis": diagnosis}
        frame = load_frame(candidate, "candidate", layer, color_space)
        return compare_frame(source, frame, criteria, mask, **options)
    for name in [*options, *["engine"] * (engine is not None), *["baseline"] * (baseline is not None)]:
        raise TypeError(f"compare() takes the option '{name}' only with a scene")
    truth = load_frame(reference, "reference", reference_layer, reference_color_space)
    pair = make_pair(truth, load_frame(candidate, "candidate", layer, color_space), criteria, mask)
    judgement = judge(pair)
    return Comparison(
        pair, judgement, diagnose(pair) if diagnosis and judgement.verdict == "fail" else Diagnosis()
    )
