"""Renders a scene with both renderers, and says which part of light transport the raster's error comes from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from pathtracer.analysis.labels import in_parts
from pathtracer.analysis.volumes import volumes_of, without_media
from pathtracer.comparison.diagnosis import Diagnosis
from pathtracer.comparison.ladder.steps import split_error, steps_as_causes
from pathtracer.comparison.result import Comparison
from pathtracer.comparison.verdict.criteria import Criteria
from pathtracer.comparison.verdict.frame import Source, load_frame
from pathtracer.comparison.verdict.judgement import judge
from pathtracer.comparison.verdict.pair import make_pair
from pathtracer.comparison.verdict.selection import read_mask
from pathtracer.errors import InputError
from pathtracer.film.image import Image
from pathtracer.options.path import Options
from pathtracer.options.resolve import resolve_options
from pathtracer.rendering.prepared import PreparedScene
from pathtracer.rendering.renderer import Renderer
from pathtracer.scene.scene import Scene
from pathtracer.scene.settings import Settings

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
    own = scene.settings
    scene = in_parts(scene).replace(settings=own.replace(max_bounces=None))
    # By default the references take the filter that the raster's samples stand for.
    given["filter"] = given.get("filter") or ("center" if msaa == 1 else "box")
    options = resolve_options(scene, given)
    if options.spp < 2:
        raise InputError("spp: at least 2 samples are needed to tell the references' noise from error")
    if mask is not None:
        mask = read_mask(mask, (options.window[3], options.window[2]))
    view: dict[str, Any] = {name: given.get(name) for name in _VIEW}
    # A reference of pixel centres does not filter its textures, and a raster that did would be blamed for it.
    textures = "bilinear" if options.filter == "center" else "anisotropic"
    sampling: dict[str, Any] = {"msaa": msaa, "texture_filter": textures}
    # A stage has a scene, whether each of its rasters has shadows, and the options of its references.
    stages: list[tuple[Scene, tuple[bool, ...], list[dict[str, Any]]]] = [(scene, (False, True), _RUNGS)]
    if volumes_of(scene):
        stages = [(without_media(scene), (False, True), _RUNGS[:2]), (scene, (True,), _RUNGS[1:])]
    count = sum(len(rungs) for _, _, rungs in stages)
    rasters: list[Image] = []
    references: list[Image] = []

    def show(fraction: float) -> None:
        progress((len(references) + fraction) / count)

    for staged, shadowed, rungs in stages:
        with Renderer(PreparedScene(staged), device=device, threads=threads, strict=strict) as renderer:
            rasters += [renderer.rasterize(**view, **sampling, shadows=shadows) for shadows in shadowed]
            for rung in rungs:
                # Each rung has its own seed, so that their noise is independent. The last has the user's.
                seed = (options.seed + count - 1 - len(references)) % 2**64
                image = renderer.render(
                    **view, **rung, spp=options.spp, filter=options.filter, seed=seed, progress=show
                )
                references.append(image)
    return explain(rasters, references, criteria, mask, list(_notes_on_settings(own, options)))


def _notes_on_settings(own: Settings, options: Options) -> Iterator[str]:
    """Says what of the scene's camera and settings is set aside, or is drawn by only one of the renderers."""
    if options.camera.lens_radius > 0:
        yield (
            "The references have the depth of field of the scene's lens, and the raster has none. "
            "That counts as error in the direct light."
        )
    if own.max_bounces is not None:
        yield f"The scene's limit of {own.max_bounces} bounces is set aside: the last reference has all the light."
    if own.filter not in (options.filter, Settings().filter):
        yield f"The scene's filter '{own.filter}' is set aside."


def explain(
    rasters: list[Image],
    references: list[Image],
    criteria: Criteria,
    mask: Source | None,
    notes: Sequence[str] = (),
) -> Comparison:
    """Judges the last raster against the last reference, with the steps of the ladder as the causes."""
    pair = make_pair(
        load_frame(references[-1], "path tracer"), load_frame(rasters[-1], "raster"), criteria, mask
    )
    sampling = (
        f"{pair.reference.samples} samples a pixel and the filter '{references[-1].metadata.get('filter')}'"
    )
    pair = replace(pair, notes=(*pair.notes, f"The references have {sampling}.", *notes))
    judgement = judge(pair)
    steps = split_error(rasters, references, pair.valid)
    diagnosis = steps_as_causes(steps) if judgement.verdict == "fail" else Diagnosis(steps=steps)
    return Comparison(pair, judgement, diagnosis)
