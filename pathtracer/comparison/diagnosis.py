"""What a comparison has found out about a difference, in whichever way it looked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

# These are the factors by which a frame is often too bright or too dark, each with the place to look.
USUAL_GAINS = {
    "pi": (np.pi, "a Lambert term or a light's units"),
    "2 pi": (2 * np.pi, "the solid angle of a hemisphere"),
    "4 pi": (4 * np.pi, "a light's power taken for its intensity, or the reverse"),
    "683": (683, "watts taken for lumens, or the reverse"),
    "(683 / 4 pi)": (683 / (4 * np.pi), "watts taken for candelas, or the reverse"),
}


@dataclass(frozen=True)
class Cause:
    """A mistake that explains the fraction `explained` of the error. The keys of `parameters` depend on `kind`.

    It is `sure` if it leaves nothing that would fail, and no other cause fits as well.
    """

    kind: str
    explained: float
    description: str
    parameters: dict[str, Any] = field(default_factory=dict)
    sure: bool = True


class Distance(NamedTuple):
    """How far one image lies from another, relative to its light: in the mean, and in the mean of absolute values."""

    bias: float
    error: float


@dataclass(frozen=True)
class Convention:
    """A choice that the frame's engine makes in place of the letter of glTF. It is no bug.

    `bias` and `error` are the `Distance` by which it moves the objects, and None if it is not measured alone. It is not
    `permitted` if the engine that was named does not make it.
    """

    kind: str
    value: Any
    description: str
    bias: float | None
    error: float | None
    permitted: bool


@dataclass(frozen=True)
class Step:
    """One term of the rasterizer's error, as `ladder.steps` splits it."""

    kind: str
    description: str
    share: float | None  # It is None if the whole error is lost in noise.
    share_error: float | None
    rms: float  # This is the term's size relative to the image, with the noise taken out.
    relative: np.ndarray  # This is the term in each pixel, relative to the image.

    def figures(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "relative"}


@dataclass(frozen=True)
class Diagnosis:
    causes: list[Cause] = field(default_factory=list)
    unexplained: float | None = None
    remainder: str = ""  # This says in words what the causes leave.
    picture: np.ndarray | None = None  # The candidate would show this if it had just those causes.
    steps: Sequence[Step] = ()
    engine: str | None = None  # This names the profile that the frame was judged with.
    conventions: Sequence[Convention] = ()
