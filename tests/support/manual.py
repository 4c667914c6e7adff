"""The manual's examples, as modules."""

import functools
import importlib.util
import re
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
_FOLDER = tempfile.TemporaryDirectory()  # Taichi reads a function's source from its file


@functools.cache
def example(page, index):
    """The names that a page's Python block of that number defines."""
    code = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.S)[index]
    path = Path(_FOLDER.name, f"{Path(page).stem}_example_{index}.py")
    path.write_text(code, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return vars(module)
