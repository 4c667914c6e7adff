"""Puts the mistakes of a whole image into words."""

import math
from dataclasses import replace
from typing import Any

from pathtracer.comparison.diagnosis import USUAL_GAINS, Cause
from pathtracer.comparison.image_causes.mistakes import Mistakes, Subject

_NAMING_TOLERANCE = 0.02
_GAMMAS = {
    "missing": "Gamma is missing: the candidate was not sRGB-encoded, or was decoded once too often.",
    "doubled": "Gamma is doubled: the candidate was sRGB-encoded once too often.",
    "missing-2.2": "Gamma is missing: the candidate is the reference to the power 2.2.",
    "doubled-2.2": "Gamma is doubled: the candidate is the reference to the power 1/2.2.",
    "2.2-for-srgb": "The candidate was encoded with a plain gamma of 2.2, and read with the sRGB curve.",
    "srgb-for-2.2": "The candidate was encoded with the sRGB curve, and read with a plain gamma of 2.2.",
}
# The gammas are listed in pairs, each of which undoes the other.
_OPPOSITE_GAMMAS = {name: list(_GAMMAS)[index ^ 1] for index, name in enumerate(_GAMMAS)}
_ALPHAS = {
    "doubled": "The {} is multiplied by alpha once too often: premultiplied colour where straight is expected.",
    "doubled-encoded": "The {} was premultiplied after sRGB encoding, where straight colour is expected.",
    "straight": "The {} is not multiplied by alpha: straight colour where premultiplied is expected.",
    "background": "The error lies where one image is transparent and the other is not.",
}


def describe(name: str, mistakes: Mistakes, subject: Subject, explained: float) -> Cause:
    """Describes the mistake in the field `name`, as the candidate's even where the search ran the other way."""
    told = _reversed(mistakes) if subject.swapped else mistakes
    target = "reference" if subject.swapped else "candidate"
    parameters = {name: getattr(told, name)}
    if name == "gain":
        text, parameters = _gain(told.gain)
    elif name == "shift":
        text, parameters = _shift(*told.shift)
    elif name == "channel_order":
        order = "".join("RGB"[index] for index in told.channel_order)
        text = f"The candidate's channels are in the order {order}."
        parameters = {"order": order}
    elif name == "gamma":
        text = _GAMMAS[str(told.gamma)]
    elif name == "tonemap":
        text = _tonemap(str(mistakes.tonemap), subject.tonemap, target)
    elif name == "offset":
        text = f"A constant {mistakes.offset:.3g} is added to the candidate, as by ambient light or a raised black."
    elif name == "alpha":
        text = _ALPHAS[str(mistakes.alpha)].format(target)
    else:
        text = f"The candidate is {'upside down' if name == 'flip_y' else 'mirrored left to right'}."
        parameters = {}
    return Cause(name.replace("_", "-"), explained, text, parameters)


def _reversed(mistakes: Mistakes) -> Mistakes:
    x, y = mistakes.shift
    return replace(
        mistakes,
        shift=(x if mistakes.flip_x else -x, y if mistakes.flip_y else -y),
        channel_order=tuple(mistakes.channel_order.index(channel) for channel in range(3)),
        gain=1 / mistakes.gain,
        gamma=mistakes.gamma and _OPPOSITE_GAMMAS[mistakes.gamma],
    )


def _gain(gain: float) -> tuple[str, dict[str, Any]]:
    stops = math.log2(gain)
    meanings = {f"{'1/' * (gain < 1)}{name}": (value, hint) for name, (value, hint) in USUAL_GAINS.items()}
    if whole := round(stops):
        meanings[f"{whole:+} stop{'s' * (abs(whole) > 1)}"] = (2.0 ** abs(whole), "the exposure")
    text = f"The candidate is {gain:.4g} times as bright as the reference"
    for name, (value, hint) in meanings.items():
        if abs(max(gain, 1 / gain) / value - 1) <= _NAMING_TOLERANCE:
            return f"{text}, which is {name}: look at {hint}.", {"gain": gain, "stops": stops, "name": name}
    return f"{text} ({stops:+.3g} stops).", {"gain": gain, "stops": stops, "name": None}


def _shift(x: float, y: float) -> tuple[str, dict[str, Any]]:
    steps = [(x, "right" if x > 0 else "left"), (y, "down" if y > 0 else "up")]
    text = " and ".join(f"{abs(size):g} px {direction}" for size, direction in steps if size)
    hint = " Pixel centres are at +0.5." if {abs(x), abs(y)} <= {0, 0.5} else ""
    return f"The candidate is shifted {text}.{hint}", {"x": x + 0.0, "y": y + 0.0}


def _tonemap(found: str, expected: str | None, target: str) -> str:
    if expected is not None:
        return f"The {target} fits the tone map '{found}', not '{expected}'; name it with --tonemap {found}."
    change = "is clipped at 1" if found == "none" else f"went through the tone map '{found}'"
    return f"The {target} {change}, although its file or array is taken as linear radiance."
