"""Draws the log-log plot of error against samples and against time."""

from pathlib import Path
from typing import Any

from pathtracer.convergence.curve import Curve
from pathtracer.errors import InputError, located
from pathtracer.util.atomic import check_writable, replacing

_FORMATS = (".png", ".svg", ".pdf")
_FEW_DECADES = 300


def check_plot(path: Path) -> None:
    with located(path):
        if path.suffix.lower() not in _FORMATS:
            raise InputError(f"the plot should end in {', '.join(_FORMATS)}")
        check_writable(path)


def write_plot(path: Path, curves: list[Curve]) -> Path:
    from matplotlib.figure import Figure

    check_plot(path)
    figure = Figure((10, 4.5), dpi=110, layout="constrained")
    by_paths, by_seconds = figure.subplots(1, 2, sharey=True)
    lines = []
    for curve in curves:
        points = [point for point in curve.points if point.error > 0]
        errors = [point.error for point in points]
        lines += by_paths.loglog([point.paths for point in points], errors, "o-")
        by_seconds.loglog([point.seconds for point in points], errors, "o-", color=lines[-1].get_color())
        if curve.bias:
            by_paths.axhline(curve.bias, color=lines[-1].get_color(), linestyle=":")
    labels = list(map(_label, curves))
    first, last = curves[0].points[0], curves[0].points[-1]
    if first.error:
        guide = [first.error, first.error * (last.spp / first.spp) ** -0.5]
        lines += by_paths.loglog([first.paths, last.paths], guide, "--", color="grey", zorder=1)
        labels.append("a rate of -0.5")
    by_paths.set(xlabel="paths per pixel", ylabel="relative error")
    by_seconds.set_xlabel("seconds")
    for axes in (by_paths, by_seconds):
        axes.grid(which="both", alpha=0.25)
        _set_ticks(axes.xaxis)
    _set_ticks(by_paths.yaxis)
    for text in figure.legend(lines, labels, loc="outside lower center", ncols=3, frameon=False).get_texts():
        text.set_parse_math(False)
    with located(path), replacing(path) as temporary:
        figure.savefig(temporary, format=path.suffix.lower()[1:])
    return path


def _set_ticks(axis: Any) -> None:
    """Labels only a few ticks. Matplotlib labels the minor ticks of a short logarithmic axis, and those overlap."""
    from matplotlib import ticker

    low, high = axis.get_view_interval()
    steps = (1, 2, 5) if high / low < _FEW_DECADES else (1,)
    axis.set_major_locator(
        ticker.MaxNLocator(4) if high / low < 5 else ticker.LogLocator(subs=steps, numticks=8)
    )
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(ticker.NullFormatter())


def _label(curve: Curve) -> str:
    rate = "exact" if curve.rate is None else f"{curve.rate:.2f}"
    return f"{curve.name}: {rate}" + ", with the pilot" * curve.pilot + ", biased" * (curve.bias > 0)
