"""Tells users how to install a library that only some of them need."""

import importlib
import importlib.util
from typing import Any

from pathtracer.errors import InputError


def require(module: str, extra: str, purpose: str) -> None:
    """Refuses to go on unless the top-level `module` is installed. It is not imported."""
    if importlib.util.find_spec(module) is None:
        raise _missing(extra, purpose, f"No module named '{module}'")


def imported(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise _missing(extra, purpose, str(error)) from None


def _missing(extra: str, purpose: str, cause: str) -> InputError:
    return InputError(f"{purpose} needs `pip install 'pathtracer[{extra}]'` ({cause})")
