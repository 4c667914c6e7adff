"""Fills in the report's page and writes it. Its float images are embedded as text, for `unpack` in viewer.js."""

import base64
import io
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image as Picture
from PIL import ImageDraw

from pathtracer.comparison.diagnosis import Diagnosis, Step
from pathtracer.comparison.report.summary import METRICS, metric_text
from pathtracer.comparison.verdict.judgement import Judgement, percent
from pathtracer.comparison.verdict.metrics import object_table
from pathtracer.comparison.verdict.pair import Pair
from pathtracer.errors import InputError, located
from pathtracer.film.accuracy import DARK
from pathtracer.film.tonemap import to_display
from pathtracer.util.atomic import check_writable, replacing
from pathtracer.version import __version__

_SMALL_IMAGE = 640 * 480
_PRECISION = {"small": 16, "large": 8, "map": 3}  # Images keep this many bits of mantissa.
_THUMBNAIL_SIDE = 480
_TABLE_ROWS = 40
FULL_PRECISION = 23


def pack(values: np.ndarray, precision: int) -> dict[str, Any]:
    """Encodes one channel after another, as float32 that is rounded to `precision` bits of mantissa.

    Each value is stored as its difference from the last, with the sign in the lowest bit, and the bytes are sorted by
    significance. That leaves little but the noise for zlib to store.
    """
    planes = np.moveaxis(np.atleast_3d(values), 2, 0)
    dropped = FULL_PRECISION - precision
    bits = np.ascontiguousarray(planes.clip(-1e38, 1e38), np.float32).view(np.uint32).ravel()
    codes = (bits + np.uint32((1 << dropped) // 2)) >> np.uint32(dropped)
    steps = np.diff(codes, prepend=np.uint32(0)).view(np.int32)
    folded = ((steps << 1) ^ (steps >> 31)).astype("<i4")
    data = zlib.compress(folded.view(np.uint8).reshape(-1, 4).T.tobytes(), 4)
    shape = {"channels": planes.shape[0], "height": planes.shape[1], "width": planes.shape[2]}
    return shape | {"dropped": dropped, "data": base64.b64encode(data).decode()}


def prepare_folder(directory: Path) -> Path:
    """Makes the folder, checks that it can be written, and returns the path of the page."""
    with located(directory):
        if directory.exists() and not directory.is_dir():
            raise InputError("is a file, and the report needs a folder")
        directory.mkdir(parents=True, exist_ok=True)
    with located(path := directory / "index.html"):
        check_writable(path)
    return path


def write_page(
    directory: Path, figures: dict[str, Any], pair: Pair, judgement: Judgement, diagnosis: Diagnosis
) -> Path:
    path = prepare_folder(directory)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(percent=percent, metric_text=metric_text, METRICS=METRICS, ROWS=_TABLE_ROWS)
    data = _viewer_data(pair, judgement, diagnosis.steps)
    panels = _panels(pair, diagnosis.picture, figures["worst_region"])
    page = environment.get_template("page.html").render(
        figures, data=data, panels=panels, version=__version__
    )
    with located(path), replacing(path) as temporary:
        # The name of a file may not be valid Unicode.
        temporary.write_text(page, encoding="utf-8", errors="replace")
    return path


def _panels(pair: Pair, explained: np.ndarray | None, region: list[int] | None) -> list[dict[str, str]]:
    """Gives pictures of the reference, the candidate and its explanation: each whole, and in the worst region."""
    if region is None:
        return []
    x, y, width, height = region
    exposure = 0 if pair.display_referred else pair.criteria.exposure
    panels = []
    for name, rgb in (
        ("Reference", pair.reference.rgb),
        ("Candidate", pair.candidate.rgb),
        ("With the causes", explained),
    ):
        if rgb is not None:
            whole = Picture.fromarray(np.rint(255 * to_display(rgb, exposure)).astype(np.uint8))
            part = whole.crop((x, y, x + width, y + height))
            ImageDraw.Draw(whole).rectangle(
                (x - 1, y - 1, x + width, y + height), outline="#f0f", width=1 + whole.width // 500
            )
            whole.thumbnail((2 * _THUMBNAIL_SIDE,) * 2)
            panels.append({"name": name, "whole": _data_uri(whole), "part": _data_uri(part)})
    return panels


def _data_uri(picture: Picture.Image) -> str:
    picture.save(data := io.BytesIO(), "png", compress_level=2)
    return f"data:image/png;base64,{base64.b64encode(data.getvalue()).decode()}"


def _viewer_data(pair: Pair, judgement: Judgement, steps: Sequence[Step]) -> dict[str, Any]:
    precision = _PRECISION["small" if pair.valid.size <= _SMALL_IMAGE else "large"]
    layers = {
        role: pack(np.where(frame.broken[:, :, None], np.nan, frame.rgb), precision)
        for role, frame in zip(("reference", "candidate"), pair.frames, strict=True)
    }
    layers["noise"] = pack(
        np.hypot(pair.reference.noise, pair.candidate.noise).max(axis=2), _PRECISION["map"]
    )
    layers["significance"] = pack(
        np.where(pair.tested, _away_from_one(judgement.significance), -1), _PRECISION["map"]
    )
    layers |= {step.kind: pack(_thumbnail(step.relative), _PRECISION["map"]) for step in steps}
    if objects := object_table(pair):
        layers["object"] = pack(objects[1], FULL_PRECISION)
    return {
        "layers": layers,
        "objectNames": objects[2] if objects else [],
        "failedTiles": judgement.failed_tiles,
        "dark": DARK,
        "exposure": 0 if pair.display_referred else pair.criteria.exposure,
    }


def _away_from_one(significance: np.ndarray) -> np.ndarray:
    """Moves values away from the threshold, so that rounding cannot take a pixel across it."""
    return np.where(significance > 1, significance.clip(1.125, 1000), significance.clip(max=0.9375))


def _thumbnail(values: np.ndarray) -> np.ndarray:
    side = min(-(-max(values.shape) // _THUMBNAIL_SIDE), *values.shape)
    height, width = (length // side for length in values.shape)
    return values[: height * side, : width * side].reshape(height, side, width, side).mean(axis=(1, 3))
