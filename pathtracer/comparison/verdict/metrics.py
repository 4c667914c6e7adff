"""The usual image metrics, as maps that can be averaged over any region."""

import math
from typing import Any

import numpy as np
from scipy import ndimage

from pathtracer.comparison.verdict.pair import Pair
from pathtracer.comparison.verdict.selection import find_layer
from pathtracer.film.accuracy import DARK
from pathtracer.film.tonemap import to_display
from pathtracer.images.color import LUMINANCE

_SSIM_SIGMA, _SSIM_RADIUS = 1.5, 5
_FLIP_RANGE = (1e-6, 1e12)


class Maps:
    """Holds each metric for each pixel. The `perceptual` ones, SSIM and FLIP, take longer than all the rest.

    Outside the compared pixels the candidate is made equal to the reference, so that no error leaks in.
    """

    def __init__(self, pair: Pair, perceptual: bool) -> None:
        self._pair = pair
        reference = pair.reference.rgb
        candidate = np.where(pair.valid[:, :, None], pair.candidate.rgb, reference)
        view = (0, "none") if pair.display_referred else (pair.criteria.exposure, pair.criteria.tonemap)
        shown = [to_display(rgb, *view) for rgb in (reference, candidate)]
        squared = (candidate - reference) ** 2
        self._maps = {
            "error": (candidate - reference).mean(axis=2),
            "scale": np.abs(reference).mean(axis=2) + DARK,
            "squared": squared.mean(axis=2),
            "relative": (squared / (reference**2 + DARK)).mean(axis=2),
            "shown": ((shown[1] - shown[0]) ** 2).mean(axis=2),
        }
        if perceptual:
            self._maps["ssim"] = _ssim(*shown)
            self._maps["flip"] = _flip([reference, candidate], shown, pair.display_referred)

    def overall(self) -> dict[str, float]:
        valid = self._pair.valid
        if not valid.any():
            return _metrics(dict.fromkeys(self._maps, math.nan))
        means = {name: float(values[valid].mean()) for name, values in self._maps.items()}
        # As published, SSIM counts only the windows that lie within the image.
        inner = (slice(_SSIM_RADIUS, -_SSIM_RADIUS),) * 2
        if "ssim" in means and valid[inner].any():
            means["ssim"] = float(self._maps["ssim"][inner][valid[inner]].mean())
        return _metrics(means)

    def regions(self) -> dict[str, list[dict[str, Any]]]:
        """Gives a row of metrics for each object and each material, those with most of the error first."""
        objects = object_table(self._pair)
        if objects is None or not self._pair.valid.any():
            return {"objects": [], "materials": []}
        ids, labels, names, materials = objects
        rows = self._rows(labels, [{"id": id_, "name": name} for id_, name in zip(ids, names, strict=True)])
        if not materials:
            return {"objects": rows, "materials": []}
        unique, groups = np.unique(materials, return_inverse=True)
        return {"objects": rows, "materials": self._rows(groups[labels], [{"name": str(n)} for n in unique])}

    def _rows(self, labels: np.ndarray, heads: list[dict[str, Any]]) -> list[dict[str, Any]]:
        valid = self._pair.valid
        counts = np.bincount(labels[valid])
        sums = {name: np.bincount(labels[valid], values[valid]) for name, values in self._maps.items()}
        shares = sums["relative"] / (sums["relative"].sum() or 1)
        return [
            heads[index]
            | {"pixels": int(counts[index]), "share": float(shares[index])}
            | _metrics({name: float(values[index] / counts[index]) for name, values in sums.items()})
            for index in np.argsort(-shares, kind="stable")
            if counts[index]
        ]


def object_table(pair: Pair) -> tuple[list[int], np.ndarray, list[str], list[str]] | None:
    """Gives the ids in view, each pixel's index among them, their names, and their materials' names if known."""
    layer = find_layer("object_id", *pair.frames)
    if layer is None or not (np.isfinite(layer[0]).all() and (layer[0] % 1 == 0).all()):
        return None
    values, frame = layer
    unique, labels = np.unique(values, return_inverse=True)
    ids = [int(id_) for id_ in unique]

    def named(key: str, unnamed: str) -> list[str]:
        table = frame.image.metadata.get(key)
        table = table if isinstance(table, dict) else {}
        return [str(table.get(str(id_)) or (unnamed.format(id_) if id_ else "(background)")) for id_ in ids]

    materials = named("object_materials", "(unnamed)") if frame.image.metadata.get("object_materials") else []
    return ids, labels.reshape(values.shape), named("object_names", "object {}"), materials


def _metrics(means: dict[str, float]) -> dict[str, float]:
    return {
        "bias": means["error"] / means["scale"],
        "rmse": math.sqrt(means["squared"]),
        "relative_mse": means["relative"],
        "psnr": -10 * math.log10(means["shown"]) if means["shown"] else math.inf,
    } | {name: means[name] for name in ("ssim", "flip") if name in means}


def _ssim(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Gives the SSIM of Wang, Bovik, Sheikh and Simoncelli (2004) for values from 0 to 1, as the channels' mean."""

    def local(values: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter(values, _SSIM_SIGMA, radius=_SSIM_RADIUS, axes=(0, 1))

    mean_first, mean_second = local(first), local(second)
    product = mean_first * mean_second
    squares = mean_first**2 + mean_second**2
    covariance, variances = local(first * second) - product, local(first**2 + second**2) - squares
    luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
    return (luminance * (2 * covariance + 0.03**2) / (variances + 0.03**2)).mean(axis=2)


def _flip(linear: list[np.ndarray], shown: list[np.ndarray], is_display_referred: bool) -> np.ndarray:
    """HDR-FLIP takes its exposures from the reference, and ends the process if that is black. LDR-FLIP serves then."""
    import flip_evaluator

    linear = [rgb.clip(0, _FLIP_RANGE[1]) for rgb in linear]
    is_ldr = is_display_referred or (linear[0] @ LUMINANCE).max() < _FLIP_RANGE[0]
    images = [np.ascontiguousarray(rgb, np.float32) for rgb in (shown if is_ldr else linear)]
    kind = "LDR" if is_ldr else "HDR"
    errors = flip_evaluator.evaluate(*images, kind, applyMagma=False, computeMeanError=False)[0]
    return np.array(errors, np.float64).reshape(linear[0].shape[:2])
