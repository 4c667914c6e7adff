"""The options of one render, validated and joined with the scene's own settings."""

import os
from collections.abc import Iterable
from numbers import Integral
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, InstanceOf, field_validator, model_validator

from pathtracer.errors import InputError
from pathtracer.film.layers import LIGHT_LAYERS, SURFACE_LAYERS, film_channels
from pathtracer.film.sums import DEFAULT_REPLICATES, MAX_REPLICATES
from pathtracer.formats.load import load
from pathtracer.raster.techniques import Techniques
from pathtracer.scene.base import suggestion
from pathtracer.scene.camera import Camera
from pathtracer.scene.defaults import framing_camera
from pathtracer.scene.scene import Scene
from pathtracer.scene.settings import MAX_IMAGE_SIDE, MAX_SAMPLES, Settings

Source = Scene | str | os.PathLike[str]

DEFAULT_HEIGHT = 512
MAX_PIXELS = 2**28
MAX_FRAMES = 10**6  # of a batch
NOT_OPTIONS = {
    "self",
    "progress",
    "checkpoint",
    "resume",
}  # arguments of a render that leave its pixels alone
_LAYERS = (*SURFACE_LAYERS, *LIGHT_LAYERS)
_Count = Annotated[int, Field(ge=1)]
_Positive = Annotated[float, Field(gt=0)]
_Index = Annotated[int, Field(ge=0)]


class Options(Settings):
    camera: InstanceOf[Camera]
    size: tuple[_Count, _Count]
    crop: tuple[_Index, _Index, _Count, _Count] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**64)] = 0
    first_sample: _Index = 0
    target_error: _Positive | None = None
    time_limit: _Positive | None = None
    integrator: Literal["path", "naive", "whitted", "ao"] = "path"
    ao_radius: _Positive = 1.0
    strategy: Literal["mis", "bsdf", "light"] = "mis"
    sampler: Literal["sobol", "independent"] = "sobol"
    pilot: bool = True
    replicates: Annotated[int, Field(ge=1, le=MAX_REPLICATES)] | None = None
    shadows: bool = True
    aovs: tuple[str, ...] = ()
    motion_camera: InstanceOf[Camera] | None = None
    denoise: bool = False

    @field_validator("aovs", mode="before")
    @classmethod
    def _known_layers(cls, names: Any) -> Any:
        names = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
        for name in names:
            if str(name) not in _LAYERS:
                raise ValueError(f"unknown layer '{name}'; {suggestion(str(name), _LAYERS)}")
        return names

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        x, y, width, height = self.window
        if max(self.size) > MAX_IMAGE_SIDE or width * height > MAX_PIXELS:
            limits = f"{MAX_IMAGE_SIDE} a side and {MAX_PIXELS} pixels"
            raise ValueError(f"size: {self.size[0]}x{self.size[1]} is past the limit of {limits}")
        if x + width > self.size[0] or y + height > self.size[1]:
            raise ValueError(
                f"crop: {x},{y},{width},{height} reaches outside the {self.size[0]}x{self.size[1]} image"
            )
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
        if self.integrator == "ao" and self.splits_light:
            raise ValueError("ambient occlusion has no layers of direct and indirect light")
        if ("motion" in self.aovs) != (self.motion_camera is not None):
            raise ValueError("the layer `motion` and a motion camera go together; give both or neither")
        return self

    @property
    def surface_layers(self) -> list[str]:
        return [name for name in self.aovs if name in SURFACE_LAYERS]

    @property
    def splits_light(self) -> bool:
        """Asking for one of the light layers gives them all."""
        return any(name in LIGHT_LAYERS for name in self.aovs)

    @property
    def channels(self) -> int:
        return film_channels(self.splits_light)

    @property
    def max_replicates(self) -> int:
        """An image with fewer samples than this has one replicate for each."""
        return self.replicates or DEFAULT_REPLICATES

    @property
    def has_pilot(self) -> bool:
        """BSDF sampling alone is the check on all the rest, so it learns nothing."""
        return self.pilot and self.strategy != "bsdf" and self.integrator != "ao"

    @property
    def stops_early(self) -> bool:
        return self.target_error is not None or self.time_limit is not None

    @property
    def window(self) -> tuple[int, int, int, int]:
        return self.crop or (0, 0, *self.size)


class RasterOptions(Options, Techniques):
    previous_camera: InstanceOf[Camera] | None = None

    @model_validator(mode="after")
    def _can_be_drawn(self) -> Self:
        if self.splits_light:
            raise ValueError(
                "aovs: only the path tracer has the layers of emission, direct and indirect light"
            )
        if self.camera.projection == "equirectangular":
            raise ValueError("only the path tracer has an equirectangular camera")
        if self.previous_camera and (
            self.aa != "taa" or self.previous_camera.projection != self.camera.projection
        ):
            raise ValueError("previous_camera: is for aa 'taa', and should have the camera's projection")
        if max(self.size) * self.scale > MAX_IMAGE_SIDE:
            raise ValueError(
                f"size: times {self.scale} for SSAA, it is past the limit of {MAX_IMAGE_SIDE} a side"
            )
        if max(map(abs, self.camera.shift)) * self.size[1] * self.scale > MAX_IMAGE_SIDE:
            raise ValueError(f"the rasterizer's limit for a camera's shift is {MAX_IMAGE_SIDE} pixels")
        return self


_Kind = TypeVar("_Kind", bound=Options)


def prepare(source: Source, env: Any, strict: bool) -> Scene:
    scene = source if isinstance(source, Scene) else load(source, strict=strict)
    if strict and scene.warnings:
        raise InputError(scene.warnings[0])
    return scene if env is None else scene.replace(environment=env)


def resolve_options(scene: Scene, given: dict[str, Any]) -> Options:
    """An option that is None takes the scene's value."""
    implied: dict[str, Any] = {"strategy": "bsdf"} if given.get("integrator") == "naive" else {}
    if given.get("target_error") is not None or given.get("time_limit") is not None:
        first = given.get("first_sample")  # only an `spp` that is given caps the samples
        implied["spp"] = max(
            1, MAX_SAMPLES - int(first) if isinstance(first, Integral) and int(first) > 0 else MAX_SAMPLES
        )
    return _resolve(Options, scene, given | {k: v for k, v in implied.items() if given.get(k) is None})


def resolve_raster_options(scene: Scene, given: dict[str, Any]) -> RasterOptions:
    return _resolve(RasterOptions, scene, given)


def _resolve(kind: type[_Kind], scene: Scene, given: dict[str, Any]) -> _Kind:
    values = scene.settings.model_dump() | {name: value for name, value in given.items() if value is not None}
    values = {name: value for name, value in values.items() if name not in NOT_OPTIONS}
    camera = values.pop("camera", None)
    size = Settings(size=values["size"]).size
    chosen = choose_camera(scene, camera, size)
    aspect = 2 if chosen.projection == "equirectangular" else chosen.aspect
    values["size"] = size or (max(1, round(DEFAULT_HEIGHT * aspect)), DEFAULT_HEIGHT)
    for name in values.keys() & {"motion_camera", "previous_camera"}:
        values[name] = choose_camera(scene, values[name], size)
    return kind(camera=chosen, **values)


def choose_camera(scene: Scene, wanted: Camera | str | int | None, size: tuple[int, int] | None) -> Camera:
    """A scene without cameras is framed for an image of that size."""
    if isinstance(wanted, Camera):
        return wanted
    if wanted is None:
        return scene.cameras[0] if scene.cameras else framing_camera(scene, size[0] / size[1] if size else 1)
    by_key = {str(index): camera for index, camera in enumerate(scene.cameras)}
    by_key |= {
        camera.name: camera for camera in reversed(scene.cameras) if camera.name and isinstance(wanted, str)
    }
    if str(wanted) not in by_key:
        known = suggestion(str(wanted), by_key) if by_key else "the scene has none"
        raise InputError(f"no camera '{wanted}'; {known}")
    return by_key[str(wanted)]
