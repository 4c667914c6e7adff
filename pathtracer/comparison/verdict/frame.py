"""One side of a comparison: an image, with how far noise and storage may have moved its values."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.film.image import Image
from pathtracer.film.picture import over_backdrop, straight_glow, with_tint
from pathtracer.film.reading import from_pixels, named_space, read_image
from pathtracer.film.sums import UNSTATED_REPLICATES
from pathtracer.film.tonemap import tone_curve
from pathtracer.images.color import linear_to_srgb, srgb_to_linear
from pathtracer.images.color_spaces import ColorSpace
from pathtracer.options.aovs import BACKDROP, DENOISED, SHADOW_CATCHER, TRANSMITTANCE

Source = Image | np.ndarray | str | os.PathLike[str]

_LEVELS = {"srgb8": 255, "srgb16": 65535}
_ARITHMETIC = 4e-6  # This is the relative rounding of a pixel that was shaded and summed in float32.
# Merged light may be off by this fraction, since it is lost near edges. Its share of the variance is taken to be so
# many times its share of the light.
_BIAS_OF_MERGED, _NOISE_OF_MERGED = 0.03, 10
# One way to show a frame is clearly nearer to a picture if the other has so many times its error.
_CLEARLY = 1.25
_CODE = 0.009  # This is the largest step of 8-bit sRGB, in linear light.


@dataclass(frozen=True)
class Frame:
    """The arrays are finite float64, of shape (height, width, 3), unless their comments say otherwise."""

    name: str
    image: Image
    rgb: np.ndarray
    alpha: np.ndarray  # Its shape is (height, width, 1).
    noise: np.ndarray  # This is the standard error. It is 0 in an exact frame, and where it is unknown.
    rounding: np.ndarray  # This bounds the error that averaging does not remove.
    broken: np.ndarray  # These pixels were not finite, and are now black. It has no channels.
    unknown_noise: np.ndarray  # These pixels have no finite standard error. It has no channels.
    # If the other frame shows this one's backdrop as it is, these are the light of that, and the alpha of the rest.
    backdrop: np.ndarray | None = None

    @property
    def levels(self) -> int | None:
        """The code of white in a display-referred frame, or None in a linear one."""
        return _LEVELS.get(str(self.image.metadata.get("encoding")))

    @property
    def transparent(self) -> bool:
        return bool((self.alpha < 0.999).any())

    @property
    def samples(self) -> int | None:
        return _count(self.image.metadata.get("spp"))

    @property
    def sharing(self) -> float:
        """The factor on the variance of a sum over many pixels, where neighbours merge the same photons."""
        pixels = _number(self.image.metadata.get("photon_pixels"))
        return 1 + min(_NOISE_OF_MERGED * _merged_share(self.image), 1) * max(pixels - 1, 0)

    @property
    def degrees(self) -> int:
        """The degrees of freedom of each pixel's standard error."""
        return max(1, (_count(self.image.metadata.get("replicates")) or UNSTATED_REPLICATES) - 1)


def load_frame(source: Source, role: str, layer: str | None = None, color_space: str | None = None) -> Frame:
    if isinstance(source, str | os.PathLike):
        name, image = os.fspath(source), read_image(source, layer=layer, color_space=color_space)
    else:
        name, image = role, as_image(source, role, color_space)
        if layer is not None:
            raise InputError(f"{role}: only an EXR file has layers")
    with located(name):
        _check_shapes(image)
        if role == "reference" and image.metadata.get(DENOISED):
            raise InputError("is denoised, and so is no ground truth; use the EXR's own R, G and B")
    broken = ~(np.isfinite(image.rgb).all(axis=2) & np.isfinite(image.alpha))
    rgb = image.rgb.astype(np.float64)
    alpha = image.alpha.astype(np.float64)[:, :, None]
    rgb[broken], alpha[broken] = 0, 1
    encoding = str(image.metadata.get("encoding"))
    if image.stored_in:
        rounding = _converted_error(rgb, alpha, encoding, image.stored_in)
    else:
        rounding = _storage_error(rgb, alpha, encoding)
    rounding = rounding + (_ARITHMETIC + _BIAS_OF_MERGED * _merged_share(image)) * np.abs(rgb)
    noise, unknown = _noise(image, rgb)
    return Frame(name, image, rgb, alpha, noise, rounding, broken, unknown)


def as_image(source: Any, role: str, color_space: str | None = None) -> Image:
    if isinstance(source, Image):
        if color_space is not None:
            raise InputError(f"{role}: an Image is in Rec. 709 already; name the colour space to read_image")
        return source
    with located(role):
        if getattr(source, "mode", None) in ("P", "PA", "CMYK", "YCbCr", "HSV", "LAB"):
            raise InputError(f"a Pillow image of mode {source.mode} holds no RGB values; convert it first")
        try:
            pixels = np.asarray(source)
        except ValueError:
            raise InputError("should be an Image, a path or a rectangular array") from None
        return from_pixels(pixels, space=named_space(color_space))


def _check_shapes(image: Image) -> None:
    shape = image.rgb.shape
    if len(shape) != 3 or shape[2] != 3 or image.rgb.size == 0:
        raise InputError(f"rgb should have shape (height, width, 3), got {shape}")
    for name, values, expected in ("alpha", image.alpha, shape[:2]), ("stderr", image.stderr, shape):
        if values is not None and values.shape != expected:
            raise InputError(f"{name} should have shape {expected}, got {values.shape}")


def _number(value: Any) -> float:
    return float(value) if isinstance(value, int | float) and 0 < value < np.inf else 0


def _merged_share(image: Image) -> float:
    return min(_number(image.metadata.get("photon_share")), 1)


def _count(value: Any) -> int | None:
    return value if isinstance(value, int) and value > 0 else None


def _noise(image: Image, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gives the standard error, and the pixels in which it is unknown.

    All samples of a pixel may miss a sliver of its bright neighbour, and then agree exactly on a wrong value. So the
    error is at least what one sample would change by falling on the other side of an edge.
    """
    if image.stderr is None:
        return np.broadcast_to(0.0, rgb.shape), np.zeros(rgb.shape[:2], bool)
    known = np.isfinite(image.stderr)
    noise = np.where(known, np.abs(image.stderr), 0).astype(np.float64)
    samples = _count(image.metadata.get("spp"))
    if samples and image.metadata.get("filter") != "center":
        noise = np.maximum(noise, local_contrast(rgb) / samples)
    return noise, ~known.all(axis=2)


def local_contrast(rgb: np.ndarray) -> np.ndarray:
    """Gives the largest difference between each pixel and any of its eight neighbours."""
    padded = np.pad(rgb, [(1, 1), (1, 1), (0, 0)], "edge")

    def around(pick: np.ufunc) -> np.ndarray:
        """This is several times as fast as SciPy's filters."""
        rows = pick(pick(padded[:-2], padded[1:-1]), padded[2:])
        return pick(pick(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])

    return np.maximum(around(np.maximum) - rgb, rgb - around(np.minimum))


def _storage_error(rgb: np.ndarray, alpha: np.ndarray, encoding: str) -> np.ndarray | float:
    """Gives half of the quantisation step, in linear light."""
    if encoding in _LEVELS:
        half = 0.5 / _LEVELS[encoding]
        colour = np.where(alpha > 0, straight(rgb, alpha), 1)
        error = (srgb_to_linear(linear_to_srgb(colour) + half) - colour) * alpha
        return error + colour * half if (alpha < 1).any() else error
    if encoding == "half":
        return np.ldexp(1.0, np.frexp(np.maximum(np.abs(rgb), 2.0**-14))[1] - 12)
    if encoding == "rgbe":  # This is a whole step, because writers truncate.
        return np.ldexp(1.0, np.frexp(np.maximum(rgb.max(axis=2, keepdims=True), 1e-32))[1] - 8)
    return 0.0


def _converted_error(
    rgb: np.ndarray, alpha: np.ndarray, encoding: str, space: ColorSpace
) -> np.ndarray | float:
    """Gives the `_storage_error` of a frame from another space, each of whose channels moves all of ours."""
    coverage = np.where(alpha > 0, alpha, 1)
    stored = space.encoded(rgb / coverage)
    levels = _LEVELS.get(encoding.replace("log", "srgb"))
    if levels:
        step = np.full_like(stored, 0.5 / levels)
    else:
        scale = coverage if space.is_linear else 1
        step = _storage_error(stored * scale, alpha, encoding) / scale + _ARITHMETIC * np.abs(stored)
    colour = space.decoded(stored)
    error = sum(np.abs(space.decoded(stored + step * channel) - colour) for channel in np.eye(3)) * coverage
    return error + np.abs(colour) * step if levels and (alpha < 1).any() else error


def straight(rgb: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return rgb / np.where(alpha > 0, alpha, 1)


def tone_mapped(colour: np.ndarray, tonemap: str) -> np.ndarray:
    """Gives the linear light that a display gives off, from 0 to 1."""
    return np.clip(tone_curve(tonemap)(np.clip(colour, 0, 1e30)), 0, 1)


def tone_mapped_over(rgb: np.ndarray, backdrop: np.ndarray, gain: float, tonemap: str) -> np.ndarray:
    """Scales and tone-maps all of `rgb` but for the light of a frame's `backdrop`."""
    behind, alpha = backdrop[..., :3], backdrop[..., 3:]
    return over_backdrop((rgb - behind) * gain, alpha, behind, 0, tonemap)


def with_backdrop(frame: Frame, like: Frame, exposure: float, tonemap: str) -> Frame:
    """Gives a linear frame its `backdrop`, if a picture is nearer to showing that as it is.

    Our pictures do so, and an engine's may expose and tone-map it with the rest. Both are right.
    """
    layers = frame.image.aovs
    if like.transparent or not layers.keys() >= {BACKDROP, TRANSMITTANCE}:
        return frame
    through = layers[TRANSMITTANCE]
    backdrop = np.nan_to_num(np.dstack([through * layers[BACKDROP], (1 - through.mean(axis=2)).clip(0, 1)]))
    gain = 2.0**exposure
    kept, mapped = (
        np.abs(shown - like.rgb)[through > 0]
        for shown in (
            tone_mapped_over(frame.rgb, backdrop, gain, tonemap),
            tone_mapped(frame.rgb * gain, tonemap),
        )
    )
    # The two are as near if no curve was named. A backdrop that shows unchanged then tells where to seek one.
    margin = _CLEARLY if kept.size and np.median(kept) < _CODE else 1 / _CLEARLY
    return replace(frame, backdrop=backdrop) if kept.sum() < margin * mapped.sum() else frame


def _with_tinted_shadows(frame: Frame, like: Frame) -> Frame:
    """Gives a displayed frame the tint that our pictures give to caught shadows, if the picture is nearer to that."""
    layers = frame.image.aovs
    if not (like.transparent and layers.keys() >= {SHADOW_CATCHER, TRANSMITTANCE}):
        return frame
    colour, alpha = with_tint(
        straight(frame.rgb, frame.alpha), frame.alpha, np.nan_to_num(layers[TRANSMITTANCE])
    )
    noise = np.hypot(frame.noise, np.nan_to_num(frame.image.stderr_of.get(SHADOW_CATCHER, 0), posinf=0))
    tinted = replace(frame, rgb=colour * alpha, alpha=alpha, noise=noise)
    return min(
        frame,
        tinted,
        key=lambda each: np.abs(each.rgb - like.rgb).sum() + np.abs(each.alpha - like.alpha).sum(),
    )


def displayed(frame: Frame, like: Frame, exposure: float, tonemap: str) -> Frame:
    """Gives a linear frame as a display-referred one would show it, with its noise and rounding carried through."""
    alpha = np.clip(frame.alpha, 0, 1) if like.transparent else np.ones(1)

    glows = np.zeros(frame.rgb.shape[:2], bool)

    def show(offset: np.ndarray | float) -> np.ndarray:
        linear = frame.rgb + offset
        if frame.backdrop is not None:
            return tone_mapped_over(linear, frame.backdrop, 2.0**exposure, tonemap)
        shown = tone_mapped(straight(linear, alpha) * 2.0**exposure, tonemap) * alpha
        if glows.any():
            shown[glows] = np.multiply(*straight_glow(linear[glows], alpha[glows], exposure, tonemap))
        return shown

    rgb = show(0)
    if like.transparent:
        # A picture may clip the light that its alpha cannot carry, or raise its alpha as ours do. Both are right.
        glows = frame.rgb.max(axis=2) * 2.0**exposure > alpha[..., 0]
        glows &= alpha[..., 0] < 1
        colour, raised = straight_glow(frame.rgb[glows], alpha[glows], exposure, tonemap)
        clipped = np.abs(np.dstack([rgb - like.rgb, alpha - like.alpha]))[glows].sum(axis=1)
        kept = np.abs(np.hstack([colour * raised - like.rgb[glows], raised - like.alpha[glows]])).sum(axis=1)
        glows[glows] = kept < clipped
        frame = replace(frame, alpha=frame.alpha.copy())
        frame.alpha[glows] = raised[kept < clipped]
        rgb = show(0) if glows.any() else rgb
    noise = frame.noise
    rounding = np.abs(show(frame.rounding) - rgb)
    if frame.image.stderr is not None:
        up, down = show(noise) - rgb, show(-noise) - rgb
        far_down = (show(-3 * noise) - rgb) / 3  # A pixel may be clipped only because of its noise.
        noise = np.maximum(np.maximum(np.abs(up), np.abs(down)), np.abs(far_down))
        rounding = rounding + np.abs(up + down) / 2  # A curve moves the mean of a noisy value.
        if frame.backdrop is not None:
            # Where it shows, the noise may be its own, which goes through no curve.
            noise = np.maximum(noise, frame.noise * (frame.backdrop[..., :3] > 0))
    return _with_tinted_shadows(replace(frame, rgb=rgb, noise=noise, rounding=rounding), like)
