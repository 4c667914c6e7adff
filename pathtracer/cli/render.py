"""The commands `pathtracer render` and `pathtracer raster`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

from pathtracer.cli import arguments as args
from pathtracer.cli.flags import Declared, Given
from pathtracer.cli.outcome import command, say
from pathtracer.cli.progress import progress_bar
from pathtracer.cli.view import View
from pathtracer.errors import InputError
from pathtracer.film.image import check_output
from pathtracer.formats.load import load
from pathtracer.options.path import PathKeywords
from pathtracer.options.raster import RasterKeywords
from pathtracer.options.resolve import prepare, resolve_options, resolve_raster_options
from pathtracer.options.view import ViewOptions
from pathtracer.rendering.checkpoint import Checkpoint
from pathtracer.rendering.outputs import Outputs
from pathtracer.rendering.signals import held_signals
from pathtracer.staging import Stage
from pathtracer.util.timing import IMPORTED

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


@dataclass(frozen=True)
class _Request:
    scene: str
    loading: args.Loading
    env: str | None
    staging: args.Staging
    view: View
    options: Given
    outputs: Outputs
    preview: Path | None = None


def render(
    scene: args.SceneSource,
    outputs: args.Outputs,
    *,
    options: Annotated[Given, Declared(PathKeywords)],
    checkpoint: args.Checkpoint = False,
    resume: args.Resume = False,
    preview: args.Preview = None,
    scheduler: args.Scheduler = None,
    displace: args.Displace = 0,
    env: args.Env = None,
    staging: args.Staging,
    display: args.Display,
    view: View,
    loading: args.Loading,
    machine: args.Machine,
    json: args.Json = False,
) -> None:
    """Path-trace a scene to EXR or to a picture."""
    with command(json) as outcome:
        files = Outputs(outputs, **display.keywords(staging))
        state = Checkpoint(files.exr or files.beside, resume, asked=checkpoint)
        request = _Request(scene, loading, env, staging, view, options, files, preview)
        setup = vars(machine) | {"displace": displace, "scheduler": scheduler}
        try:
            summary = _make_image("render", resolve_options, request, setup, state)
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
        outcome.data = summary | {"samples_rendered": summary["spp"] - state.resumed_samples}


def raster(
    scene: args.SceneSource,
    outputs: args.Outputs,
    *,
    options: Annotated[Given, Declared(RasterKeywords)],
    displace: args.Displace = 0,
    env: args.Env = None,
    staging: args.Staging,
    display: args.Display,
    view: View,
    loading: args.Loading,
    machine: args.Machine,
    json: args.Json = False,
) -> None:
    """Rasterize a scene to EXR or to a picture, with the same materials."""
    with command(json) as outcome:
        request = _Request(
            scene, loading, env, staging, view, options, Outputs(outputs, **display.keywords(staging))
        )
        outcome.data = _make_image(
            "rasterize", resolve_raster_options, request, vars(machine) | {"displace": displace}
        )


def _make_image(
    method: str,
    check: Callable[..., ViewOptions],
    request: _Request,
    setup: dict[str, Any],
    state: Checkpoint | None = None,
) -> dict[str, Any]:
    """Checks the options with `check`, calls the named method of a `Renderer`, saves the image and summarises it."""
    started = perf_counter()
    options = request.options.keywords()
    outputs = request.outputs
    outputs.check(bool(options.get("aovs")))
    more: dict[str, Any] = {"checkpoint": state} if state else {}
    if request.preview:
        if check_output(request.preview).suffix.lower() == ".exr":
            raise InputError("--preview: should be a .png, .jpg or .webp file")
        look = {name: value for name, value in vars(outputs).items() if name != "paths"}
        more["preview"] = lambda image: image.save(request.preview, **look)
    scene = load(request.scene, strict=setup["strict"], **request.loading.keywords())
    scene = prepare(
        scene, args.environment(request.env), setup["strict"], Stage(**request.staging.keywords())
    )
    options["camera"] = request.view.camera(scene, options.get("camera"), options.get("size"))
    # These checks come before the kernels are imported, so that a mistake is refused at once.
    shown = replace(outputs, paths=[*outputs.paths, *filter(None, [request.preview])])
    shown.check_for(scene.files, check(scene, options).window[2:])
    loaded = perf_counter()

    from pathtracer.rendering.prepared import PreparedScene
    from pathtracer.rendering.renderer import Renderer

    imported = perf_counter()
    say("Rendering the scene")
    with Renderer(PreparedScene(scene), **setup) as renderer, progress_bar("Rendering") as progress:
        image = getattr(renderer, method)(**options, progress=progress, **more)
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
    say(
        f"Wrote {', '.join(map(str, outputs.paths))} in {seconds['total']:.1f} s on {image.metadata['device']}"
    )
    if image.metadata.get("relative_error") is not None:
        say("{spp} samples a pixel, with a relative error of {relative_error:.3g}".format_map(image.metadata))
    if "photon_share" in image.metadata:
        say(
            "Photons brought about {photon_share:.1%} of the light, which paths would miss".format_map(
                image.metadata
            )
        )
    summary = {name: image.metadata[name] for name in _SUMMARY if name in image.metadata}
    return summary | {"outputs": list(map(str, outputs.paths)), "seconds": seconds}
