"""Renders a scene both ways, and says which part of light transport the raster's error comes from."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pathtracer.comparison.diagnosis import Diagnosis
from pathtracer.comparison.frame import Source, load_frame
from pathtracer.comparison.options import Criteria
from pathtracer.comparison.pair import make_pair
from pathtracer.comparison.result import Comparison
from pathtracer.comparison.selection import read_mask
from pathtracer.comparison.steps import split_error, steps_as_causes
from pathtracer.comparison.verdict import judge
from pathtracer.errors import InputError
from pathtracer.film.image import Image
from pathtracer.options.path import Options
from pathtracer.options.resolve import resolve_options
from pathtracer.rendering.renderer import Renderer
from pathtracer.scene.scene import Scene

_RUNGS: list[dict[str, Any]] = [
    {"max_bounces": 1, "shadows": False},
    {"max_bounces": 1},
    {"max_bounces": 2},
    {"aovs": ("object_id", "depth", "normal")},
]
_VIEW = ("camera", "size", "crop", "transparent")


def compare_scene(
    scene: Scene,
    criteria: Criteria,
    *,
    msaa: int = 1,
    mask: Source | None = None,
    device: str = "auto",
    threads: int | None = None,
    strict: bool = False,
    progress: Callable[[float], None] = lambda fraction: None,
    **given: Any,
) -> Comparison:
    """`given` are options of `Renderer.render`. The scene's own bounce limit and filter are set aside."""
    scene = scene.replace(settings=scene.settings.replace(max_bounces=None))
    given["filter"] = given.get("filter") or ("center" if msaa == 1 else "box")  # what the raster aims at
    options = resolve_options(scene, given)
    if options.spp < 2:
        raise InputError("spp: at least 2 samples are needed to tell the references' noise from error")
    if mask is not None:
        mask = read_mask(mask, (options.window[3], options.window[2]))
    view: dict[str, Any] = {name: given.get(name) for name in _VIEW}
    # A reference of pixel centres does not filter its textures, and a raster that did would be blamed for it.
    textures = "bilinear" if options.filter == "center" else "anisotropic"
    sampling: dict[str, Any] = {"msaa": msaa, "texture_filter": textures}
    with Renderer(scene, device=device, threads=threads, strict=strict) as renderer:
        rasters = [renderer.rasterize(**view, **sampling, shadows=shadows) for shadows in (False, True)]
        references = [_render_rung(renderer, index, view, options, progress) for index in range(len(_RUNGS))]
    return explain(rasters, references, criteria, mask)


def _render_rung(
    renderer: Renderer, index: int, view: dict[str, Any], options: Options, progress: Callable[[float], None]
) -> Image:
    """Each rung has its own seed, so that their noise is independent. The last has the user's."""
    return renderer.render(
        **view,
        **_RUNGS[index],
        spp=options.spp,
        filter=options.filter,
        seed=(options.seed + len(_RUNGS) - 1 - index) % 2**64,
        progress=lambda fraction: progress((index + fraction) / len(_RUNGS)),
    )


def explain(
    rasters: list[Image], references: list[Image], criteria: Criteria, mask: Source | None
) -> Comparison:
    """The last raster against the last reference, with the steps of the ladder as its causes."""
    pair = make_pair(
        load_frame(references[-1], "path tracer"), load_frame(rasters[-1], "raster"), criteria, mask
    )
    sampling = (
        f"{pair.reference.samples} samples a pixel and the filter '{references[-1].metadata.get('filter')}'"
    )
    pair = replace(pair, notes=(*pair.notes, f"The references have {sampling}."))
    judgement = judge(pair)
    steps = split_error(rasters, references, pair.valid)
    return Comparison(
        pair, judgement, steps_as_causes(steps) if judgement.verdict == "fail" else Diagnosis(), steps
    )
