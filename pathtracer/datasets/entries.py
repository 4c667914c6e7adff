"""Reads what a dataset needs from a frame's entry in the manifest of a batch."""

from typing import Any

Entry = dict[str, Any]


def file_name(entry: Entry) -> str:
    """Returns the frame's picture if it has one, since few readers take EXR."""
    return min(entry["files"], key=lambda name: name.lower().endswith(".exr"))


def image_size(entry: Entry) -> list[int]:
    return list(entry["crop"] or entry["size"])[-2:]
