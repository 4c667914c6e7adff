"""Names the files and the report folder of a test."""

import os
import re
import zlib
from pathlib import Path

DEFAULT_REPORTS = "pathtracer-reports"
_LONGEST_NAME = 100

report_folders: list[Path] = []  # pytest sessions may be nested, and the innermost one's folder is the last.


def file_name(text: str) -> str:
    """Returns a name that is safe on any file system, and that differs between texts even where case is ignored."""
    safe = re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-")[:_LONGEST_NAME]
    return safe if safe == text else f"{safe}-{zlib.crc32(text.encode(errors='replace')):08x}"


def running_test() -> str:
    return os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]


def report_folder() -> Path:
    """Returns the folder for the reports of the running test."""
    test = running_test() or "report"
    return (report_folders[-1] if report_folders else Path(DEFAULT_REPORTS).resolve()) / file_name(test)
