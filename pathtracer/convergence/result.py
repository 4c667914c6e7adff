"""The result of `converge`, as a table, as JSON and as a plot."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pathtracer.comparison.verdict.frame import Frame
from pathtracer.convergence.curve import Curve
from pathtracer.convergence.plot import write_plot
from pathtracer.film.accuracy import relative_error


class Convergence:
    """The result of `converge`. `str` gives its table."""

    def __init__(self, curves: list[Curve], reference: Frame) -> None:
        self.curves = curves
        self._reference = {
            "name": reference.name,
            "spp": reference.samples,
            "size": list(reference.rgb.shape[1::-1]),
            "error": relative_error(reference.rgb, reference.noise),
        }

    def __repr__(self) -> str:
        return f"<Convergence {[curve.name for curve in self.curves]}>"

    def __str__(self) -> str:
        error = self._reference["error"]
        last = f"The reference's own error is {error:.3g}." if error else "The reference counts as exact."
        return "\n\n".join([*map(_table, self.curves), last])

    def to_dict(self) -> dict[str, Any]:
        """Return every figure, as `--json` prints it."""
        curves = [
            {
                "name": curve.name,
                "pilot": curve.pilot,
                "rate": curve.rate,
                "rate_interval": None if curve.rate is None else list(curve.interval()),
                "plateau": curve.bias > 0,
                "bias": curve.bias,
                "points": list(map(asdict, curve.points)),
            }
            for curve in self.curves
        ]
        return {"curves": curves, "runs": self.curves[0].runs, "reference": dict(self._reference)}

    def plot(self, path: str | os.PathLike[str]) -> Path:
        """Write a log-log plot of error against samples and against seconds: `.png`, `.svg` or `.pdf`."""
        return write_plot(Path(path), self.curves)


def _table(curve: Curve) -> str:
    rate = "no rate, as an error is zero"
    if curve.rate is not None:
        rate = "rate {:.3f} (95%: {:.3f} to {:.3f})".format(curve.rate, *curve.interval())
    lines = [
        f"{curve.name}: {rate}" + ", with the pilot" * curve.pilot,
        f"{'samples':>9} {'paths':>9} {'seconds':>9} {'error':>10} {'noise':>10} {'bias':>10}",
    ]
    for point in curve.points:
        bias = f"{point.bias:.3g}" if point.bias else "-"
        cost = f"{point.spp:9} {point.paths:9.0f} {point.seconds:9.3g}"
        lines.append(f"{cost} {point.error:10.3g} {point.noise:10.3g} {bias:>10}")
    return "\n".join(
        lines + [f"BIASED: more samples will not bring the error below {curve.bias:.3g}."] * (curve.bias > 0)
    )
