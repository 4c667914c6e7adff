"""Assertions about the images of a renderer."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from pathtracer.comparison.compare import compare
from pathtracer.comparison.result import Comparison
from pathtracer.comparison.verdict.frame import Source
from pathtracer.convergence.curve import Curve
from pathtracer.convergence.measure import Subject, converge
from pathtracer.convergence.result import Convergence
from pathtracer.errors import InputError, located
from pathtracer.scene.scene import Scene
from pathtracer.testing.places import report_folder, running_test

_RATE_LEVEL = 1e-4  # A renderer with exactly the rate that is asked for fails with this probability.
_RATE_SLACK = 0.02  # This is allowed beyond the interval, which has no width for a renderer without noise.
_RATE_RESOLUTION = 0.15  # The runs must show that the rate falls short by no more than this.


def assert_matches(
    frame: Source, reference: Source | Scene, tolerance: float | None = None, **options: Any
) -> Comparison:
    """Fails, and writes a report, unless `compare` gives "pass". The options are those of `compare`."""
    __tracebackhide__ = True
    result = compare(reference, frame, tolerance=tolerance, **options)
    if not result:
        raise AssertionError(
            f"{result}\n{_write_evidence('Report', partial(result.write_report, title=running_test()))}"
        )
    return result


def assert_converges(
    subject: Subject, reference: Source | None = None, rate: float = -0.5, **options: Any
) -> Convergence:
    """Fails if the error levels off, or falls significantly slower than samples^rate. The options are `converge`'s."""
    __tracebackhide__ = True
    result = converge(subject, reference, **options)
    faults = [f"{curve.name}: {fault}" for curve in result.curves if (fault := _fault(curve, rate))]
    if faults:
        plot = _write_evidence("Plot", lambda folder: result.plot(folder / "convergence.png"))
        raise AssertionError("\n".join([*faults, str(result), plot]))
    return result


def _fault(curve: Curve, rate: float) -> str | None:
    if curve.bias:
        return f"the error levels off at a bias of {curve.bias:.3g}"
    if curve.points[-1].error == 0:
        return None
    if curve.rate is None:
        return "the error is zero at some counts but not at the last, so it has no rate"
    low, high = curve.interval(1 - 2 * _RATE_LEVEL)
    if low > rate + _RATE_SLACK:
        return f"the error falls as samples^{curve.rate:.2f}, which is slower than samples^{rate:g}"
    if curve.interval()[1] > rate + _RATE_RESOLUTION:
        return (
            f"the rate is too uncertain to tell ({low:.2f} to {high:.2f}); take more runs, pixels or samples"
        )
    return None


def _write_evidence(what: str, write: Callable[[Path], object]) -> str:
    """Writes to the test's report folder and says where. A failure to write must not hide the test's own."""
    folder = report_folder()
    try:
        with located(folder):
            folder.mkdir(parents=True, exist_ok=True)
        return f"{what}: {write(folder)}"
    except InputError as error:
        return f"{what} not written: {error}"
