"""The commands `pathtracer render` and `pathtracer raster`."""

from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

from typer import Option

from pathtracer.cli import arguments as args
from pathtracer.cli.arguments import option
from pathtracer.cli.flags import Declared, Given
from pathtracer.cli.outcome import Outcome, say
from pathtracer.cli.progress import progress_bar
from pathtracer.cli.view import View
from pathtracer.errors import InputError
from pathtracer.film.image import check_output
from pathtracer.options.path import PathKeywords
from pathtracer.options.raster import RasterKeywords
from pathtracer.options.resolve import prepare, resolve_options, resolve_raster_options
from pathtracer.rendering.checkpoint import Checkpoint
from pathtracer.rendering.outputs import Outputs
from pathtracer.rendering.signals import held_signals
from pathtracer.staging import Stage
from pathtracer.util.timing import IMPORTED

_DISPLACE = Option(
    metavar="N",
    help="Cut the edges of bump-mapped meshes into N parts, and move them by the map.",
    show_default=False,
)
_SUMMARY = (
    "spp",
    "paths_per_sample",
    "seed",
    "integrator",
    "photon_share",
    "relative_error",
    "stopped_by",
    "msaa",
    "size",
    "device",
    "non_finite_samples",
    "annotations",
    "warnings",
)


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The flags that `render`, `raster` and `batch` share."""

    displace: Annotated[int, _DISPLACE] = 0
    env: args.Env
    staging: args.Staging
    display: args.Display
    view: View
    loading: args.Loading
    machine: args.Machine

    def look(self) -> dict[str, Any]:
        """Returns the keywords of `Image.save`."""
        return self.display.keywords(self.staging.studio)


def render(
    scene: args.SceneSource,
    outputs: args.Outputs,
    *,
    options: Annotated[Given, Declared(PathKeywords)],
    checkpoint: Annotated[
        bool, Option("--checkpoint", help="Keep the exact state in OUT, saved as the render goes.")
    ] = False,
    resume: Annotated[bool, Option("--resume", help="Go on from OUT, up to --spp.")] = False,
    preview: Annotated[Path | None, option("FILE", "Rewrite this picture as the render sharpens.")] = None,
    scheduler: args.Scheduler = None,
    setup: Setup,
) -> Outcome:
    """Path-trace a scene to EXR or to a picture."""
    files = _files(outputs, options, setup)
    state = Checkpoint(files.exr or files.beside, resume, asked=checkpoint)
    try:
        summary = _make_image(scene, options, files, setup, state, preview, scheduler)
    except BaseException:
        if state.saved and state.working and state.saved_in == state.working:
            spp = state.saved.metadata["spp"]
            say(f"Saved {spp} samples a pixel in {state.working}; --resume goes on from there")
            for path in files.save_unfinished(state.saved):
                say(f"Wrote the picture so far to {path}")
        raise
    if state.working:
        state.discard(kept=outputs)
        files.remove_unfinished()
    return Outcome(summary | {"samples_rendered": summary["spp"] - state.resumed_samples})


def raster(
    scene: args.SceneSource,
    outputs: args.Outputs,
    options: Annotated[Given, Declared(RasterKeywords)],
    setup: Setup,
) -> Outcome:
    """Rasterize a scene to EXR or to a picture, with the same materials."""
    return Outcome(_make_image(scene, options, _files(outputs, options, setup), setup))


def _files(outputs: list[Path], options: Given, setup: Setup) -> Outputs:
    return Outputs([], **setup.look()).to(outputs).with_aovs(options.get("aovs"))


def _make_image(
    source: str,
    options: Given,
    outputs: Outputs,
    setup: Setup,
    state: Checkpoint | None = None,
    preview: Path | None = None,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Path-traces an image into the `state`, or rasterizes one if there is none. Saves it, and returns a summary."""
    started = perf_counter()
    outputs.check(bool(options.get("aovs")))
    more: dict[str, Any] = {"checkpoint": state} if state else {}
    more["color_space"] = outputs.color_space
    if preview:
        if check_output(preview).suffix.lower() == ".exr":
            raise InputError("--preview: should be a .png, .jpg or .webp file")
        more["preview"] = lambda image: image.save(preview, **setup.look() | {"color_space": None})
    strict = setup.machine.strict
    scene = setup.loading.scene(source, strict)
    scene = prepare(scene, setup.env.value(), strict, Stage(**setup.staging.keywords()))
    options["camera"] = setup.view.camera(scene, options.get("camera"), options.get("size"))
    # These checks come before the kernels are imported, so that a mistake is refused at once.
    resolved = resolve_options(scene, options) if state else resolve_raster_options(scene, options)
    shown = replace(outputs, paths=[*outputs.paths, *filter(None, [preview])])
    shown.check_for(scene.files, resolved.window[2:])
    loaded = perf_counter()

    from pathtracer.rendering.prepared import PreparedScene
    from pathtracer.rendering.renderer import Renderer

    imported = perf_counter()
    say("Rendering the scene")
    renderer = Renderer(
        PreparedScene(scene), displace=setup.displace, scheduler=scheduler, **vars(setup.machine)
    )
    with renderer, progress_bar("Rendering") as progress:
        image = (renderer.render if state else renderer.rasterize)(**options, progress=progress, **more)
    rendered = perf_counter()
    with held_signals():
        outputs.save(image, but=state.saved_in if state and state.saved is image else None)
    saved = perf_counter()
    seconds = {
        "start": (started - IMPORTED) + (imported - loaded),
        "load": loaded - started,
        "prepare": rendered - imported - sum(renderer.seconds.values()),
        **renderer.seconds,
        "save": saved - rendered,
        "total": saved - IMPORTED,
    }
    summary = {name: image.metadata[name] for name in _SUMMARY if name in image.metadata}
    written = list(map(str, [*outputs.paths, *outputs.layers]))
    say(f"Wrote {', '.join(written)} in {seconds['total']:.1f} s on {summary['device']}")
    if summary.get("relative_error") is not None:
        say(f"{summary['spp']} samples a pixel, with a relative error of {summary['relative_error']:.3g}")
    if summary.get("photon_share"):
        say(
            f"About {summary['photon_share']:.1%} of the light is merged from photons, which blurs it a little"
        )
    return summary | {"outputs": written, "seconds": seconds}
