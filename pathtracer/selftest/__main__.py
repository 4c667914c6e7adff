"""The child process of `gpus.trial`. Its arguments are the file for its findings, the device and the checks."""

import json
import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pathtracer.compute import backend, gpu_checks, taichi_program
from pathtracer.selftest import checks


def _findings(device: str, names: list[str]) -> Iterator[dict[str, Any]]:
    if device == "auto":
        device = [*backend.automatic_gpus(), "cpu"][0]
        yield {"device": device}
    if not backend.is_present(device):
        yield {"outcome": "missing", "problem": "is not available here"}
        return
    doing = "to start"
    try:
        with taichi_program.verbose():
            backend.acquire(_findings, device)
        for name in names:
            doing = f"in the check '{name}'"
            started = time.perf_counter()
            yield {"check": name, **checks.run_check(name, device), "seconds": time.perf_counter() - started}
    except Exception as error:
        traceback.print_exc()
        yield {
            "outcome": "error",
            "problem": f"failed {doing} ({taichi_program.reason_of(error.__cause__ or error)})",
        }


def main() -> None:
    path, device, *names = sys.argv[1:]
    with Path(path).open("a", encoding="utf-8") as file, gpu_checks.unchecked():
        for finding in _findings(device, names):
            print(json.dumps(finding), file=file, flush=True)


if __name__ == "__main__":
    main()
