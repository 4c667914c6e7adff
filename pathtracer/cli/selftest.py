"""The command `pathtracer selftest`."""

from pathtracer.cli import arguments as args
from pathtracer.cli.outcome import command, say
from pathtracer.cli.progress import progress_bar


def selftest(device: args.Device = "auto", json: args.Json = False) -> None:
    """Check and time a device, and print a report to paste into a bug."""
    with command(json) as outcome, progress_bar("Testing") as progress:
        from pathtracer.compute import backend
        from pathtracer.selftest import report

        backend.check_name(device)
        say("Compiling kernels and rendering small scenes, which takes a minute or more")
        outcome.data = report.selftest(device, progress)
        outcome.text, outcome.exit_code = report.as_text(outcome.data), int(outcome.data["verdict"] != "pass")
