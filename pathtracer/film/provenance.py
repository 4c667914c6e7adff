"""Reads from a path-traced image's header how it was made, to tell whether more samples can be joined to it."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import ConfigDict, Field, create_model

from pathtracer.errors import InputError, located
from pathtracer.film.image import Image
from pathtracer.film.sums import UNSTATED_REPLICATES
from pathtracer.options.aovs import DENOISED, SAMPLES
from pathtracer.options.declaration import Effect
from pathtracer.options.path import MAX_REPLICATES, Options, PathKeywords
from pathtracer.scene.base import Description
from pathtracer.scene.camera import Camera
from pathtracer.scene.settings import MAX_SAMPLES

_Count = Annotated[int, Field(ge=0, le=MAX_SAMPLES)]
_Total = Annotated[int, Field(ge=0, lt=2**62)]
# The keys in PICTURE decide the image that a render converges to. Those in SAMPLING decide only its noise.
PICTURE = ("scene_hash", "clip_filter", *PathKeywords.having(Effect.BIAS, Effect.PICTURE))
SAMPLING = PathKeywords.having(Effect.SAMPLES)
_STUDIO_CHANGED = (
    " (the lights of --studio changed after release 0.2; for more samples of a shot from then, put"
    " `--ground --backdrop white --env studio-0.2` in its place, or keep the shot's own --backdrop and --env)"
)
# An option that is missing from a header, which is then older than the option, has its default.
_declared: dict[str, Any] = {
    name: (field.annotation, field.default)
    for name, field in Options.model_fields.items()
    if name in PICTURE + SAMPLING and not field.is_required()
}
_Settings: Any = create_model("_Settings", __base__=Description, **_declared)


class Part(Description):
    """This is a range of the samples of one seed."""

    seed: int
    first_sample: _Count
    spp: _Count


class State(Description):
    """Holds what a checkpoint needs besides its sums.

    `goal` is the count of samples at which the round under way ends. If the user `asked` for the checkpoint, the
    finished image keeps its sums too.
    """

    goal: _Count
    paths: _Total
    media_overflows: _Total
    asked: bool


class Provenance(_Settings):
    """Holds the validated entries of a header that resuming and merging depend on."""

    model_config = ConfigDict(extra="ignore")

    scene_hash: str
    hash_version: int = 1
    # A resumed render has shown this hash of version 1 to be of the same scene.
    released_hash: str | None = None
    studio: bool = False  # Release 0.2 did not record this.
    composite: bool = False
    camera: Camera
    size: tuple[int, int]
    crop: tuple[int, int, int, int] | None
    # These two are None in a merged image that has several of each.
    seed: int | None
    first_sample: _Count | None
    sampler: str
    max_replicates: Annotated[int, Field(ge=1, le=MAX_REPLICATES)] = UNSTATED_REPLICATES
    spp: _Count
    version: str
    device: str
    paths_per_sample: Annotated[float, Field(ge=0, le=1e6)] = 1
    non_finite_samples: _Total = 0
    warnings: list[str] = Field(default_factory=list)
    parts: list[Part] | None = None  # Only a merged image that is not one range has these.
    state: State | None = None

    @classmethod
    def of(cls, image: Image) -> Self:
        if image.metadata.get("renderer") != "path" or image.stderr is None or image.metadata.get(DENOISED):
            raise InputError("is not a path-traced image from pathtracer, with its standard error")
        with located("the header is damaged"):
            provenance = cls(**image.metadata)
            if image.rgb.shape[1::-1] != (provenance.crop or provenance.size)[-2:]:
                raise InputError("the size is not that of the pixels")
            if not provenance.parts and None in (provenance.seed, provenance.first_sample):
                raise InputError("the seed or the first sample is missing")
        return provenance

    def is_of_same_scene(self, other: Self) -> bool:
        return (
            self.scene_hash in (other.scene_hash, other.released_hash)
            or self.released_hash == other.scene_hash
        )

    def difference(self, other: Self, keys: tuple[str, ...]) -> str | None:
        """Describes the first difference from `other` in the scene, the view or the `keys`, if there is one."""
        if not self.is_of_same_scene(other):
            may_be_released = self.studio != other.studio and self.composite and other.composite
            return "is of another scene" + _STUDIO_CHANGED * may_be_released
        ours, theirs = self._settings(keys), other._settings(keys)
        for key in ours:
            if ours[key] != theirs[key]:
                return f"has {key} {ours[key]}, not {theirs[key]}"
        return None

    def _settings(self, keys: tuple[str, ...]) -> dict[str, Any]:
        view = {f"camera.{name}": value for name, value in self.camera if name not in ("name", "aspect")}
        crop = None if self.crop == (0, 0, *self.size) else self.crop
        return (
            {key: getattr(self, key) for key in keys if key not in ("camera", "scene_hash")}
            | {"crop": crop}
            | view
        )


def sample_counts(image: Image) -> np.ndarray:
    """Returns the count of samples of each pixel, or refuses a damaged layer."""
    counts = image.aovs.get(SAMPLES, np.broadcast_to(np.uint32(image.metadata["spp"]), image.alpha.shape))
    if counts.dtype != np.uint32 or counts.max() > MAX_SAMPLES:
        raise InputError(f"the layer `{SAMPLES}` is damaged")
    return counts
