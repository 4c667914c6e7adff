"""The command `pathtracer selftest`."""

from pathtracer.cli import arguments as args
from pathtracer.cli.outcome import Outcome, say
from pathtracer.cli.progress import progress_bar


def selftest(device: args.Device = "auto") -> Outcome:
    """Check and time a device, and print a report to paste into a bug."""
    from pathtracer.compute import backend
    from pathtracer.selftest import report

    backend.check_name(device)
    say("Compiling kernels and rendering small scenes, which takes a minute on the CPU, and several on a GPU")
    with progress_bar("Testing") as progress:
        found = report.selftest(device, progress)
    return Outcome(found, report.as_text(found), int(found["verdict"] != "pass"))
