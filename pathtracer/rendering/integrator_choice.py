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
    """The light that an integrator rarely or never finds. Where that is too little to matter, all is zero."""

    fraction: float = 0  # This is relative to the light of the whole image.
    pixel_fraction: float = 0  # This is the mean, over the pixels, of the fraction that each one lacks.
    unmeasured: str = ""  # This is a warning, if light may be missing and light paths cannot measure it.


class _Tracer(Protocol):
    def compile(self, options: Options) -> None: ...
    def best_integrator(self, options: Options) -> str: ...
    def missing_light(self, options: Options, spp: int) -> MissingLight: ...
    def merging(self, options: Options) -> dict[str, float]: ...


def choose_integrator(tracer: _Tracer, options: Options) -> tuple[Options, dict[str, Any], list[str]]:
    """Settles the integrator, compiles its kernels, and measures the light that it misses or merges.

    Returns the options with that integrator, entries for the header, and warnings.
    """
    may_choose = options.integrator == "auto" and options.allows_light_paths
    if options.integrator == "auto":
        options = options.replace(integrator="path")
    tracer.compile(options)
    if may_choose and (integrator := tracer.best_integrator(options)) != "path":
        tracer.compile(options := options.replace(integrator=integrator))
    header: dict[str, Any] = {"integrator": options.integrator}
    if options.integrator == "photon":
        return options, header | tracer.merging(options), []
    missing = tracer.missing_light(
        options, LEAST_SAMPLES if options.stops_early else max(options.spp, LEAST_SAMPLES)
    )
    if missing.unmeasured:
        return options, header | {"missing_paths": True}, [missing.unmeasured]
    if missing.fraction:
        header |= {
            "missing_light": round(missing.fraction, 4),
            "missing_in_pixels": round(missing.pixel_fraction, 4),
        }
        return options, header | {"missing_paths": True}, [_MISSING.format(missing.fraction)]
    return options, header, []
