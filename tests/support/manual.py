"""The manual's examples, as modules."""

import functools
import importlib.util
import sys
import tempfile
from pathlib import Path

from tools.manual import python_blocks

_FOLDER = tempfile.TemporaryDirectory()  # Taichi reads a function's source from its file


@functools.cache
def example(page, index):
    """The names that a page's Python block of that number defines."""
    path = Path(_FOLDER.name, f"{Path(page).stem}_example_{index}.py")
    path.write_text(python_blocks(page)[index], encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return vars(module)
