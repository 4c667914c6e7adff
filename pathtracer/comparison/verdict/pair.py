"""Two frames brought into one space, with the pixels to compare."""

from dataclasses import dataclass

import numpy as np

from pathtracer.comparison.verdict.criteria import Criteria
from pathtracer.comparison.verdict.frame import Frame, Source, displayed, tone_mapped, with_backdrop
from pathtracer.comparison.verdict.selection import find_silhouettes, read_mask, size_text
from pathtracer.errors import InputError


@dataclass(frozen=True)
class Pair:
    """If either frame is display-referred, both hold the linear light of a display. Otherwise both hold radiance."""

    reference: Frame
    candidate: Frame
    unmapped: Frame | None  # If just one frame is linear, this is that frame before the tone map.
    criteria: Criteria
    valid: np.ndarray  # These pixels are compared.
    broken: np.ndarray  # These would be compared, if the candidate were finite there.
    notes: tuple[str, ...] = ()
    is_of_scene: bool = False  # The reference is a scene's, with the allowances of a rasterizer.

    @property
    def least_degrees(self) -> int:
        """The fewest degrees of freedom that a noisy frame's standard error has."""
        return min((frame.degrees for frame in self.frames if frame.image.stderr is not None), default=1)

    @property
    def tested(self) -> np.ndarray:
        """The pixels that are compared, and whose noise has a known size."""
        return self.valid & ~self.reference.unknown_noise & ~self.candidate.unknown_noise

    @property
    def frames(self) -> tuple[Frame, Frame]:
        return self.reference, self.candidate

    @property
    def display_referred(self) -> bool:
        return any(frame.levels for frame in self.frames)

    @property
    def overexposed(self) -> bool:
        """Whether the linear frame is so far above white, nearly everywhere, that the other can show nothing."""
        if self.unmapped is None or not self.valid.any():
            return False
        dimmer = self.unmapped.rgb[self.valid] * (0.9 * 2.0**self.criteria.exposure)
        return bool((tone_mapped(dimmer, self.criteria.tonemap) >= 0.999).mean() > 0.99)


def make_pair(reference: Frame, candidate: Frame, criteria: Criteria, mask: Source | None) -> Pair:
    if reference.rgb.shape != candidate.rgb.shape:
        sizes = [f"{frame.name} is {size_text(frame.rgb.shape)}" for frame in (reference, candidate)]
        raise InputError(f"the sizes differ: {sizes[0]}, and {sizes[1]}")
    wanted, notes = _wanted_pixels(reference, candidate, criteria, mask)
    if (wanted & reference.broken).any():
        problem = describe_broken(wanted & reference.broken)
        raise InputError(f"{reference.name}: {problem}; a reference must be finite, or masked there")
    unmapped = None
    if candidate.levels and not reference.levels:
        unmapped = with_backdrop(reference, candidate, criteria.exposure, criteria.tonemap)
        reference = displayed(unmapped, candidate, criteria.exposure, criteria.tonemap)
    elif reference.levels and not candidate.levels:
        unmapped = with_backdrop(candidate, reference, criteria.exposure, criteria.tonemap)
        candidate = displayed(unmapped, reference, criteria.exposure, criteria.tonemap)
    valid, broken = wanted & ~candidate.broken, wanted & candidate.broken
    return Pair(reference, candidate, unmapped, criteria, valid, broken, notes)


def describe_broken(broken: np.ndarray) -> str:
    y, x = np.unravel_index(np.argmax(broken), broken.shape)
    return f"{broken.sum():,} of {broken.size:,} pixels are not finite (NaN or infinite), the first at x={x}, y={y}"


def _wanted_pixels(
    reference: Frame, candidate: Frame, criteria: Criteria, mask: Source | None
) -> tuple[np.ndarray, tuple[str, ...]]:
    shape = reference.broken.shape
    wanted = np.ones(shape, bool) if mask is None else read_mask(mask, shape)
    notes = [] if mask is None else [f"The mask keeps {wanted.mean():.1%} of the pixels."]
    if not criteria.silhouettes:
        edges, basis = find_silhouettes(reference, candidate)
        notes.append(
            f"Silhouettes, found from {basis}, are left out: {edges[wanted].mean():.1%} of the pixels."
        )
        wanted = wanted & ~edges
        if not wanted.any():
            raise InputError(
                f"every pixel is on a silhouette (found from {basis}), so nothing is left to compare"
            )
    return wanted, tuple(notes)
