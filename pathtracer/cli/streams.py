"""Keeps a closed or broken standard stream from costing a render."""

import io
import os
import sys
from typing import Any


class _Descriptor(io.FileIO):
    """Drops what is written to stdout once its reader has gone, as `head` does, and to stderr at any failure."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data) or 0
        except OSError as error:
            if self.fileno() == 1 and not isinstance(error, BrokenPipeError):
                raise
            return len(data)


def make_streams_safe() -> None:
    """Also fills a closed descriptor, or the next file to be opened would take its number and get the messages."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    for number, name in enumerate(("stdout", "stderr"), 1):
        stream = getattr(sys, name)
        if stream and stream.isatty():  # Windows's console needs Python's own stream.
            stream.reconfigure(errors="backslashreplace")
        else:
            buffer = io.BufferedWriter(_Descriptor(number, "w", closefd=False))
            encoding = stream.encoding if stream else None
            setattr(sys, name, io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=True))
            # If the two differed, Taichi would take this for a notebook and say so.
            setattr(sys, f"__{name}__", getattr(sys, name))
