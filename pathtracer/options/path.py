"""The path tracer's options."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pathtracer.options.declaration import Effect, Option
from pathtracer.options.view import Index, Positive, ViewKeywords, ViewOptions
from pathtracer.scene.settings import MAX_SAMPLES, Filter, Settings

DEFAULT_REPLICATES, MAX_REPLICATES = 4, 64
# `bake` takes these options too.
BAKING = ("spp", "seed", "max_bounces", "target_error", "time_limit", "ao_radius")
AUTO_INTEGRATORS = ("path", "bdpt", "photon")  # `auto` chooses among these.
Strategy = Literal["mis", "bsdf", "light"]
_SMOOTH_TERMINATOR = Option(
    "",
    "Shadow a smooth-shaded mesh as the curved surface that its normals describe.",
    bias={True: "its rays start above smooth-shaded triangles"},
    default="on with --studio",
    see="scene-files.md#shading-normals",
)


class PathKeywords(ViewKeywords):
    spp: Annotated[
        int | None,
        Option(
            "N", "Samples per pixel; a power of two is best.", Effect.OTHER, default="the scene's, else 256"
        ),
    ] = None
    seed: Annotated[int, Field(ge=0, lt=2**64), Option("N", "Which sequence of samples.", Effect.SAMPLES)] = 0
    first_sample: Annotated[Index, Option("N", "Where in that sequence to start.", Effect.SAMPLES)] = 0
    max_bounces: Annotated[
        int | None,
        Option(
            "N",
            "0: emitters seen directly; 1: direct light.",
            bias="its paths end after max_bounces={}",
            default="the scene's, else unlimited",
        ),
    ] = None
    filter: Annotated[
        Filter | None,
        Option(
            "NAME",
            "box, center, tent (radius 1), gaussian (sigma 0.5, radius 2), pbrt-gaussian (the same, radius 1.5) "
            "or blackman-harris (radius 1.5).",
            Effect.PICTURE,
            default="the scene's, else box",
        ),
    ] = None
    shutter: Annotated[
        Annotated[float, Field(ge=0, le=1e6)],
        Option(
            "S",
            "Open from --time for so many seconds, which blurs what moves.",
            Effect.PICTURE,
            see="motion.md",
        ),
    ] = 0.0
    transparent_glass: Annotated[
        bool | None,
        Option(
            "",
            "Smooth glass shows the backdrop, or with --transparent has a low alpha.",
            bias={True: "its glass shows the background in place of what it refracts"},
            default="on with a backdrop",
            see="product-shots.md#glass",
        ),
    ] = None
    shadow_fade: Annotated[
        float | None,
        Option(
            "F",
            "Fade caught shadows out toward the frame's edge, over this fraction of its shorter side.",
            Effect.OTHER,
            default="the scene's, else 0; with --studio, 0.15",
            see="product-shots.md#the-shadow",
        ),
    ] = None
    clamp: Annotated[
        Positive | None,
        Option(
            "V",
            "Scale down any sample that is brighter. It removes fireflies, and light with them.",
            bias="its samples are clamped at {:g}",
        ),
    ] = None
    annotate: Annotated[
        bool,
        Option(
            "",
            "Add each object's boxes and visible share to the metadata, and the layer `object_id`.",
            Effect.OTHER,
            see="datasets.md#annotations",
        ),
    ] = False
    silhouettes: Annotated[
        bool,
        Option(
            "",
            "Annotate, also with each object's whole outline, and add the layer `depth`: all that BOP needs.",
            Effect.OTHER,
            see="datasets.md#annotations",
        ),
    ] = False
    target_error: Annotated[
        Positive | None,
        Option(
            "REL", "Sample until the relative error is this low.", Effect.OTHER, see="batches.md#stopping"
        ),
    ] = None
    time_limit: Annotated[
        Positive | None,
        Option("S", "Sample for this many seconds.", Effect.OTHER, see="batches.md#stopping"),
    ] = None
    integrator: Annotated[
        Literal["auto", "path", "bdpt", "photon", "naive", "whitted", "ao"],
        Option(
            "NAME",
            "auto, which is whichever of the next three finds all the light soonest; path; bdpt, which adds paths"
            " from the lights; photon, which also merges those, for light that is rare even so;"
            " naive, a cross-check that is the strategy bsdf; whitted;"
            " or ao, for ambient occlusion.",
            bias={
                "photon": "its caustics are blurred by photon mapping",
                "whitted": "it has only Whitted's paths",
                "ao": "it shows ambient occlusion",
            },
            see="media.md#glass-and-caustics",
        ),
    ] = "auto"
    strategy: Annotated[
        Strategy | None,
        Option(
            "NAME",
            "How light is found: mis; bsdf, by sampling BSDFs alone; or light, by sampling lights where that can.",
            Effect.PICTURE,
            default="mis",
        ),
    ] = None
    sampler: Annotated[
        Literal["sobol", "independent"], Option("NAME", "sobol or independent.", Effect.SAMPLES)
    ] = "sobol"
    pilot: Annotated[
        bool,
        Option(
            "",
            "Learn from a small first render where paths and pixels need the work.",
            Effect.SAMPLES,
            see="rendering.md#the-pilot",
        ),
    ] = True
    replicates: Annotated[
        Annotated[int, Field(ge=1, le=MAX_REPLICATES)] | None,
        Option(
            "N",
            f"Independent sets of samples, from 1 to {MAX_REPLICATES}, whose spread gives the standard error.",
            Effect.OTHER,  # A resumed render takes the count from its file.
            default=str(DEFAULT_REPLICATES),
            see="output.md#standard-error",
        ),
    ] = None
    smooth_terminator: Annotated[bool | None, _SMOOTH_TERMINATOR] = None
    denoise: Annotated[
        bool,
        Option(
            "", "Add the layer `denoised`, which a PNG then shows.", Effect.OTHER, see="output.md#denoising"
        ),
    ] = False


class Options(ViewOptions, Settings, PathKeywords):  # type: ignore[misc]
    """The path tracer's options, validated, and with the scene's `Settings` in place of those that were left out.

    A frame's key hashes this class's name and the fields that are not at their defaults. See `HASH_VERSION`.
    """

    strategy: Strategy = "mis"
    smooth_terminator: Annotated[bool, _SMOOTH_TERMINATOR] = False

    @model_validator(mode="after")
    def _compatible(self) -> Self:
        if self.first_sample + self.spp > MAX_SAMPLES:
            raise ValueError(f"first_sample + spp should be at most {MAX_SAMPLES}")
        if self.replicates == 1 and self.target_error is not None:
            raise ValueError("target_error: the error is unknown with one replicate; take two or more")
        if self.integrator == "naive" and self.strategy != "bsdf":
            raise ValueError(
                f"the naive integrator samples only BSDFs, and has no strategy '{self.strategy}'"
            )
        if self.strategy == "bsdf" and not self.shadows:
            raise ValueError("BSDF sampling alone cannot leave out shadows")
        if self.is_bidirectional and not self.allows_light_paths:
            raise ValueError(f"the {self.integrator} integrator needs light sampling, and shadows")
        if self.integrator == "ao" and self.splits_light:
            raise ValueError("ambient occlusion has no layers of direct and indirect light")
        return self

    @property
    def is_bidirectional(self) -> bool:
        return self.integrator in ("bdpt", "photon")

    @property
    def allows_light_paths(self) -> bool:
        return self.strategy != "bsdf" and self.shadows

    @property
    def max_replicates(self) -> int:
        """The count of replicates that was asked for. An image with fewer samples has one replicate for each."""
        return self.replicates or DEFAULT_REPLICATES

    @property
    def has_pilot(self) -> bool:
        """Whether a pilot is rendered. The strategy `bsdf` has none, since it is the check on all the other methods."""
        return self.pilot and self.strategy != "bsdf" and self.integrator != "ao"

    @property
    def stops_early(self) -> bool:
        return self.target_error is not None or self.time_limit is not None
