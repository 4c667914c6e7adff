"""`pathtracer render` and `pathtracer raster`."""

from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

from pathtracer.cli import arguments as args
from pathtracer.cli import techniques
from pathtracer.cli.outcome import command, say
from pathtracer.cli.progress import progress_bar
from pathtracer.cli.view import View
from pathtracer.errors import InputError
from pathtracer.formats.load import load
from pathtracer.jobs.checkpoint import INTERRUPTED, Checkpoint
from pathtracer.jobs.options import prepare, resolve_options, resolve_raster_options
from pathtracer.jobs.outputs import Outputs
from pathtracer.jobs.signals import held_signals

_SUMMARY = (
    "spp",
    "paths_per_sample",
    "seed",
    "relative_error",
    "stopped_by",
    "msaa",
    "size",
    "device",
    "non_finite_samples",
    "warnings",
)


def render(
    scene: args.SceneSource,
    outputs: args.Outputs,
    size: args.Size = None,
    crop: args.Crop = None,
    spp: args.Spp = None,
    seed: args.Seed = 0,
    first_sample: args.FirstSample = 0,
    max_bounces: args.MaxBounces = None,
    filter: args.Filter = None,
    target_error: args.TargetError = None,
    time_limit: args.TimeLimit = None,
    integrator: args.Integrator = "path",
    strategy: args.Strategy = None,
    sampler: args.Sampler = "sobol",
    pilot: args.Pilot = True,
    replicates: args.Replicates = None,
    denoise: args.Denoise = False,
    checkpoint: args.Checkpoint = False,
    resume: args.Resume = False,
    scheduler: args.Scheduler = None,
    shadows: args.Shadows = True,
    ao_radius: args.AoRadius = 1,
    displace: args.Displace = 0,
    env: args.Env = None,
    transparent: args.Transparent = None,
    exposure: args.Exposure = 0,
    tonemap: args.Tonemap = "none",
    bloom: args.Bloom = 0,
    camera: args.CameraChoice = None,
    eye: args.Eye = None,
    look_at: args.LookAt = None,
    orbit: args.Orbit = None,
    up: args.Up = None,
    fov: args.Fov = None,
    projection: args.Projection = None,
    aov: args.Aov = None,
    motion_camera: args.MotionCamera = None,
    time: args.Time = None,
    animation: args.Animation = None,
    variant: args.Variant = None,
    gltf_scene: args.GltfScene = None,
    defines: args.Defines = None,
    device: args.Device = "auto",
    threads: args.Threads = None,
    strict: args.Strict = False,
    confine: args.Confine = False,
    json: args.Json = False,
) -> None:
    """Path-trace a scene to EXR or PNG."""
    given = dict(locals())
    with command(json) as outcome:
        files = Outputs(outputs, exposure, tonemap, bloom)
        path = files.exr or files.beside
        state = Checkpoint(path, path if given.pop("resume") else None, asked=given.pop("checkpoint"))
        try:
            summary = _make_image("render", resolve_options, state, **given)
        except BaseException:
            if state.saved and state.saved.metadata["stopped_by"] == INTERRUPTED:
                say(
                    f"Saved {state.saved.metadata['spp']} samples a pixel in {path}; --resume goes on from there"
                )
                files.save(state.saved, but=path)
            raise
        if not files.exr and not state.asked and (state.saved or resume):
            path.unlink(missing_ok=True)
        outcome.data = summary | {"samples_rendered": summary["spp"] - state.resumed_samples}


def raster(
    scene: args.SceneSource,
    outputs: args.Outputs,
    size: args.Size = None,
    crop: args.Crop = None,
    msaa: args.Msaa = 1,
    texture_filter: args.TextureFilter = "anisotropic",
    aa: techniques.Aa = "none",
    aa_samples: techniques.AaSamples = 16,
    previous_camera: techniques.PreviousCamera = None,
    shading: techniques.Shading = "phong",
    pipeline: techniques.Pipeline = "forward",
    shadow_filter: techniques.ShadowFilter = "pcf",
    shadow_taps: techniques.ShadowTaps = None,
    shadow_size: techniques.ShadowSize = 2048,
    cascades: techniques.Cascades = 0,
    harmonics: techniques.Harmonics = 0,
    transparency: techniques.Transparency = "peeled",
    parallax: techniques.Parallax = 0,
    skybox: techniques.Skybox = 0,
    ao: techniques.Ao = "none",
    ao_samples: techniques.AoSamples = 64,
    shadows: args.Shadows = True,
    ao_radius: args.AoRadius = 1,
    displace: args.Displace = 0,
    env: args.Env = None,
    transparent: args.Transparent = None,
    exposure: args.Exposure = 0,
    tonemap: args.Tonemap = "none",
    bloom: args.Bloom = 0,
    camera: args.CameraChoice = None,
    eye: args.Eye = None,
    look_at: args.LookAt = None,
    orbit: args.Orbit = None,
    up: args.Up = None,
    fov: args.Fov = None,
    projection: args.Projection = None,
    aov: args.Aov = None,
    motion_camera: args.MotionCamera = None,
    time: args.Time = None,
    animation: args.Animation = None,
    variant: args.Variant = None,
    gltf_scene: args.GltfScene = None,
    defines: args.Defines = None,
    device: args.Device = "auto",
    threads: args.Threads = None,
    strict: args.Strict = False,
    confine: args.Confine = False,
    json: args.Json = False,
) -> None:
    """Rasterize a scene to EXR or PNG, with the same materials."""
    given = dict(locals())
    with command(json) as outcome:
        outcome.data = _make_image("rasterize", resolve_raster_options, None, **given)


def _make_image(
    method: str, check: Callable[..., object], state: Checkpoint | None, **options: Any
) -> dict[str, Any]:
    """Calls that method of a Renderer, once `check` has passed its options. Returns the summary."""
    started = perf_counter()
    source, env, _ = (options.pop(name) for name in ("scene", "env", "json"))
    outputs = Outputs(*(options.pop(name) for name in ("outputs", "exposure", "tonemap", "bloom")))
    setup = {
        name: options.pop(name)
        for name in ("device", "threads", "strict", "scheduler", "displace")
        if name in options
    }
    args.render_options(options)
    outputs.check(bool(options["aovs"]))
    for path in outputs.paths:
        if env and path.resolve() == Path(env).resolve():
            raise InputError(f"{path}: the output would overwrite the environment")
    view, selection = View.taken_from(options), args.selection(options)
    scene = load(source, strict=setup["strict"], **selection)
    scene = prepare(scene, args.environment(env), setup["strict"])
    options["camera"] = view.camera(scene, options["camera"], options["size"])
    check(scene, options)
    load_seconds = perf_counter() - started

    from pathtracer.jobs.renderer import Renderer

    say("Compiling kernels (slow on first use, cached afterwards) and packing the scene")
    with Renderer(scene, **setup) as renderer, progress_bar("Rendering") as progress:
        image = getattr(renderer, method)(
            **options, progress=progress, **{"checkpoint": state} if state else {}
        )
    with held_signals():
        outputs.save(image, but=state.path if state and state.asked else None)
    seconds = {"load": load_seconds, **renderer.seconds, "total": perf_counter() - started}
    say(
        f"Wrote {', '.join(map(str, outputs.paths))} in {seconds['total']:.1f} s on {image.metadata['device']}"
    )
    if image.metadata.get("relative_error") is not None:
        say("{spp} samples a pixel, with a relative error of {relative_error:.3g}".format_map(image.metadata))
    summary = {name: image.metadata[name] for name in _SUMMARY if name in image.metadata}
    return summary | {"outputs": list(map(str, outputs.paths)), "seconds": seconds}
