"""Where pathtracer keeps what it can make again."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Returns the folder for caches, which may not exist yet and may not be writable."""
    return Path(
        os.environ.get("PATHTRACER_CACHE") or platformdirs.user_cache_dir("pathtracer", appauthor=False)
    )
