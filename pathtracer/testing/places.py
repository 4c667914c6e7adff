"""Where a test's files go."""

import os
import re
import zlib
from pathlib import Path

DEFAULT_REPORTS = "pathtracer-reports"
_LONGEST_NAME = 100

report_folders: list[Path] = []  # the innermost pytest session's is the last


def file_name(text: str) -> str:
    """A name that is safe on any file system, and differs for different texts even where letter case does not."""
    safe = re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-")[:_LONGEST_NAME]
    return safe if safe == text else f"{safe}-{zlib.crc32(text.encode(errors='replace')):08x}"


def running_test() -> str:
    return os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]


def report_folder() -> Path:
    """That of the running test."""
    test = running_test() or "report"
    return (report_folders[-1] if report_folders else Path(DEFAULT_REPORTS).resolve()) / file_name(test)
