"""The rasterizer's options: the choice of real-time techniques, and of their quality."""

import functools
import math
from typing import Annotated, Literal, Self

from pydantic import Field, InstanceOf, model_validator

from pathtracer.options.declaration import Effect, Option
from pathtracer.options.view import CameraChoice, ViewKeywords, ViewOptions
from pathtracer.scene.camera import Camera
from pathtracer.scene.settings import MAX_IMAGE_SIDE

_technique = functools.partial(Option, effect=Effect.PICTURE)


class RasterKeywords(ViewKeywords):
    msaa: Annotated[
        Literal[1, 2, 4, 8],
        _technique("N", "1, the pixel centre; or 2, 4 or 8 samples, placed as in Direct3D and Vulkan."),
    ] = 1
    texture_filter: Annotated[
        Literal["nearest", "bilinear", "trilinear", "anisotropic", "ewa"],
        _technique(
            "NAME", "nearest; bilinear, as in the tracer; trilinear; anisotropic, of up to 16 probes; or ewa."
        ),
    ] = "anisotropic"
    aa: Annotated[
        Literal["none", "ssaa", "fxaa", "smaa", "taa"],
        _technique("NAME", "Anti-aliasing: none, ssaa, fxaa, smaa or taa."),
    ] = "none"
    aa_samples: Annotated[int, Field(ge=1, le=1024), _technique("N", "SSAA's samples, or TAA's frames.")] = 16
    previous_camera: Annotated[
        CameraChoice, _technique("NAME|INDEX", "TAA's frames move here from that camera.")
    ] = None
    shading: Annotated[
        Literal["flat", "gouraud", "phong"],
        _technique("NAME", "Where light is found: flat, gouraud or phong."),
    ] = "phong"
    pipeline: Annotated[
        Literal["forward", "deferred"],
        _technique("NAME", "forward; or deferred, which writes its G-buffer as layers."),
    ] = "forward"
    shadow_filter: Annotated[
        Literal["hard", "pcf", "pcss", "variance", "volumes"],
        _technique("NAME", "Of shadow maps: hard, pcf, pcss or variance. Or volumes, in a stencil buffer."),
    ] = "pcf"
    shadow_taps: Annotated[
        Annotated[int, Field(ge=2, le=32)] | None,
        _technique("N", "The filter takes N by N taps.", default="4; for PCSS 8, variance 6"),
    ] = None
    shadow_size: Annotated[
        int, Field(ge=32, le=8192), _technique("N", "Texels along a single shadow map.")
    ] = 2048
    cascades: Annotated[
        int,
        Field(ge=0, le=8),
        _technique("N", "Maps along the view, for a directional light; 0 is one for the scene."),
    ] = 0
    ao: Annotated[
        Literal["none", "ssao", "gtao"], _technique("NAME", "Ambient occlusion: none, ssao or gtao.")
    ] = "none"
    ao_samples: Annotated[int, Field(ge=4, le=4096), _technique("N", "Its samples of the depth buffer.")] = 64
    harmonics: Annotated[
        int,
        Field(ge=0, le=16),
        _technique("ORDER", "Diffuse environment light from spherical harmonics; 2 is usual."),
    ] = 0
    transparency: Annotated[
        Literal["peeled", "sorted", "weighted"], _technique("NAME", "peeled, sorted or weighted.")
    ] = "peeled"
    parallax: Annotated[
        int, Field(ge=0, le=1024), _technique("STEPS", "Parallax occlusion mapping of bump maps.")
    ] = 0
    skybox: Annotated[
        int, Field(ge=0, le=2048), _technique("N", "Draw the background from a cube map of N texels a side.")
    ] = 0
    fog: Annotated[
        Literal["none", "distance", "shafts"],
        _technique(
            "NAME", "Media: none; distance, without shadows; or shafts, marched through the shadow maps."
        ),
    ] = "shafts"
    fog_steps: Annotated[
        int, Field(ge=1, le=1024), _technique("N", "Steps of that march, in each volume.")
    ] = 32
    subsurface: Annotated[
        Literal["none", "diffusion"],
        _technique(
            "NAME", "Subsurface materials: none, as diffuse ones; or diffusion, a blur on the screen."
        ),
    ] = "diffusion"
    visibility: Annotated[
        Literal["z-buffer", "painter", "scan-line"], _technique("NAME", "z-buffer, painter or scan-line.")
    ] = "z-buffer"
    reflections: Annotated[
        Literal["none", "screen", "planar"],
        _technique("NAME", "Of the scene in smooth surfaces: none, screen or planar."),
    ] = "none"
    reflection_steps: Annotated[
        int, Field(ge=1, le=4096), _technique("N", "Steps of a reflection across the screen.")
    ] = 128


class RasterOptions(ViewOptions, RasterKeywords):
    """The rasterizer's options, validated, and with the scene's values in place of those that were left out."""

    previous_camera: InstanceOf[Camera] | None = None

    @model_validator(mode="after")
    def _compatible(self) -> Self:
        if self.aa == "ssaa" and self.scale**2 != self.aa_samples:
            raise ValueError(
                f"aa_samples: SSAA takes a square number, such as 4, 9 or 16, got {self.aa_samples}"
            )
        if self.pipeline == "deferred" and (self.msaa > 1 or self.shading != "phong"):
            raise ValueError(
                "a G-buffer holds one point for each pixel, so it has no MSAA, and no flat or Gouraud shading"
            )
        if self.is_multipass and (self.msaa > 1 or self.visibility == "painter"):
            raise ValueError(
                "reflections and shadow volumes need one true depth for each pixel, so they have no MSAA or painter"
            )
        if self.splits_light:
            raise ValueError(
                "aovs: only the path tracer has the layers of emission, direct and indirect light"
            )
        if self.camera.projection == "equirectangular":
            raise ValueError("only the path tracer has an equirectangular camera")
        if self.camera.is_distorted or (self.previous_camera and self.previous_camera.is_distorted):
            raise ValueError(
                "only the path tracer has a fisheye or a camera with distortion; the rasterizer has neither"
            )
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

    @property
    def is_multipass(self) -> bool:
        return self.reflections != "none" or self.shadow_filter == "volumes"

    @property
    def scale(self) -> int:
        """The factor by which SSAA enlarges each side of the image that is drawn."""
        return math.isqrt(self.aa_samples) if self.aa == "ssaa" else 1
