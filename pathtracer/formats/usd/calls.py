"""Calls the functions of `stage.service`, which run in the child process."""

from collections.abc import Generator
from typing import Any

from pathtracer.formats.isolation import start_early, streamed

_STAGE = "pathtracer.formats.usd.stage.service"


def start_stage() -> None:
    start_early(_STAGE)


def ask_stage(function: str, *arguments: Any) -> Any:
    (result,) = stream_from_stage(function, *arguments)
    return result


def stream_from_stage(function: str, *arguments: Any) -> Generator[Any, None, None]:
    return streamed(f"{_STAGE}:{function}", *arguments, library="usd-core")
