"""`assert_matches` and `assert_converges`."""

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

_RATE_LEVEL = 1e-4  # the chance of failing a renderer whose rate is just the one asked for
_RATE_SLACK = 0.02  # a renderer without noise has a rate without an interval
_LEAST_RATE = 0.15  # how far short of the rate asked for the test must be able to see


def assert_matches(
    frame: Source, reference: Source | Scene, tolerance: float | None = None, **options: Any
) -> Comparison:
    """Fails unless `compare`, whose options these are, gives "pass". A report is then written."""
    __tracebackhide__ = True
    result = compare(reference, frame, tolerance=tolerance, **options)
    if not result:
        raise AssertionError(
            f"{result}\n{_leave('Report', partial(result.write_report, title=running_test()))}"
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
        plot = _leave("Plot", lambda folder: result.plot(folder / "convergence.png"))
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
    if curve.interval()[1] > rate + _LEAST_RATE:
        return (
            f"the rate is too uncertain to tell ({low:.2f} to {high:.2f}); take more runs, pixels or samples"
        )
    return None


def _leave(what: str, write: Callable[[Path], object]) -> str:
    """A folder that cannot be written must not hide the failure itself."""
    folder = report_folder()
    try:
        with located(folder):
            folder.mkdir(parents=True, exist_ok=True)
        return f"{what}: {write(folder)}"
    except InputError as error:
        return f"{what} not written: {error}"
