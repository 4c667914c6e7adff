"""Where the bundled materials and scenes are."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel holds both folders inside the package; a checkout holds them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "materials").is_dir() else _PACKAGE.parent

MATERIALS = _ROOT / "materials"
SCENES = _ROOT / "scenes"
