"""Chooses what `--integrator auto` means for a view, and reports the light that the integrator will miss."""

from typing import Any, NamedTuple, Protocol

from pathtracer.options.path import Options

# With fewer samples than this any light is rare, and the noise says so. `auto` judges by this count whatever the
# render's own, so that a render can be resumed to more samples, or merged with a longer one.
LEAST_SAMPLES = 256
_MISSING = (
    "about {:.1%} of the visible light comes from small lights through glass or mirrors, by paths that are rarely "
    "or never found, so it is missing and the standard error does not show that; use --integrator photon"
)


class MissingLight(NamedTuple):
    """The light that paths from the camera rarely or never find. Where that is too little to matter, all is zero."""

    share: float = 0  # of the light of the whole image
    pixel_share: float = 0  # the mean, over the pixels, of the share that each one lacks
    unmeasured: str = ""  # a warning, if light may be missing and photons cannot tell


class _Tracer(Protocol):
    def compile(self, options: Options) -> None: ...
    def missing_light(self, options: Options, spp: int) -> MissingLight: ...


class IntegratorChoice(NamedTuple):
    options: Options
    header: dict[str, Any]
    problems: list[str]


def choose_integrator(tracer: _Tracer, options: Options) -> IntegratorChoice:
    """Also compiles the kernels of the integrator that it chooses."""
    may_choose = options.integrator == "auto" and options.allows_photons
    if options.integrator == "auto":
        options = options.replace(integrator="path")
    tracer.compile(options)
    if may_choose and (share := tracer.missing_light(options, LEAST_SAMPLES).share):
        tracer.compile(options := options.replace(integrator="photon"))
        return IntegratorChoice(options, {"integrator": "photon", "photon_share": round(share, 4)}, [])
    missing = tracer.missing_light(
        options, LEAST_SAMPLES if options.stops_early else max(options.spp, LEAST_SAMPLES)
    )
    header: dict[str, Any] = {"integrator": options.integrator}
    if missing.unmeasured:
        return IntegratorChoice(options, header | {"missing_paths": True}, [missing.unmeasured])
    if missing.share:
        header |= {
            "missing_light": round(missing.share, 4),
            "missing_in_pixels": round(missing.pixel_share, 4),
        }
        return IntegratorChoice(options, header | {"missing_paths": True}, [_MISSING.format(missing.share)])
    return IntegratorChoice(options, header, [])
