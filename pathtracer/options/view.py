"""The options that both renderers have."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, InstanceOf, field_validator, model_validator

from pathtracer.errors import suggestion
from pathtracer.options.aovs import CRYPTOMATTE, LIGHT_AOVS, SURFACE_AOVS
from pathtracer.options.declaration import Effect, Keywords, Option
from pathtracer.scene.camera import Camera, check_distortion
from pathtracer.scene.settings import MAX_IMAGE_SIDE

MAX_PIXELS = 2**28
Count = Annotated[int, Field(ge=1)]
Index = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Window = tuple[int, int, int, int]  # These are x, y, width and height, in pixels.
CameraChoice = Camera | str | int | None
_AOVS = (*SURFACE_AOVS, *LIGHT_AOVS, CRYPTOMATTE)


class ViewKeywords(Keywords):
    camera: Annotated[
        CameraChoice,
        Option(
            "NAME|INDEX",
            "One of the scene's cameras.",
            Effect.PICTURE,
            default="the first",
            see="scene-files.md#cameras",
        ),
    ] = None
    size: Annotated[
        tuple[int, int] | None,
        Option(
            "WxH", "The vertical field of view is kept.", Effect.PICTURE, default="the scene's, else 512 high"
        ),
    ] = None
    crop: Annotated[
        tuple[Index, Index, Count, Count] | None,
        Option(
            "X,Y,W,H", "A window of the image, with the pixels that the whole would have.", Effect.PICTURE
        ),
    ] = None
    transparent: Annotated[
        bool | None, Option("", "Alpha 0 where the background shows.", Effect.PICTURE, default="the scene's")
    ] = None
    shadows: Annotated[
        bool,
        Option(
            "",
            "Without, nothing blocks the light that a surface reflects; meant for direct light.",
            bias="its light is unshadowed",
        ),
    ] = True
    ao_radius: Annotated[
        Positive,
        Option(
            "METRES",
            "How far ambient occlusion looks.",
            Effect.PICTURE,
            see="rasterizer.md#ambient-occlusion",
        ),
    ] = 1.0
    aovs: Annotated[
        Sequence[str],
        Option(
            "A,B",
            f"Extra EXR layers: {', '.join(_AOVS)}.",
            Effect.OTHER,
            see="output.md#layers",
            flag="--aov",
        ),
    ] = ()
    motion_camera: Annotated[
        CameraChoice,
        Option(
            "NAME|INDEX", "The camera that the layer `motion` leads to.", Effect.OTHER, default="the same one"
        ),
    ] = None
    motion_interval: Annotated[
        Annotated[float, Field(ge=0)] | None,
        Option(
            "S",
            "The seconds to the next frame and from the last, for the layers of motion.",
            Effect.OTHER,
            default="1/24, or 0 with a motion camera",
            see="motion.md#motion-vectors",
        ),
    ] = None


class ViewOptions(ViewKeywords):
    """The options of a view, validated, and with the scene's values in place of those that were left out."""

    camera: InstanceOf[Camera]
    size: tuple[Count, Count]
    transparent: bool = False
    aovs: tuple[str, ...] = ()
    motion_camera: InstanceOf[Camera] | None = None

    @field_validator("aovs", mode="before")
    @classmethod
    def _known_aovs(cls, names: Any) -> Any:
        names = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
        for name in names:
            if str(name) not in _AOVS:
                raise ValueError(f"unknown layer '{name}'; {suggestion(str(name), _AOVS)}")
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
        check_distortion(self.camera, self.size)
        if self.motion_camera is not None:
            check_distortion(self.motion_camera, self.size)
            if not {"motion", "motion_occluded"} & set(self.aovs):
                raise ValueError("a motion camera is for the layer `motion`; ask for that too")
            if any(name.startswith("motion_backward") for name in self.aovs):
                raise ValueError(
                    "a motion camera says nothing of the last frame; give the camera a `motion` instead"
                )
        return self

    @property
    def surface_aovs(self) -> list[str]:
        return [name for name in self.aovs if name in SURFACE_AOVS]

    @property
    def splits_light(self) -> bool:
        """Whether the layers of light are made. Asking for one of them gives them all."""
        return any(name in LIGHT_AOVS for name in self.aovs)

    @property
    def interval(self) -> float:
        """The seconds between frames, for the layers of motion."""
        return (self.motion_camera is None) / 24 if self.motion_interval is None else self.motion_interval

    @property
    def window(self) -> Window:
        return self.crop or (0, 0, *self.size)


def within(image: np.ndarray, window: Window) -> np.ndarray:
    left, top, width, height = window
    return image[top : top + height, left : left + width]
