"""Reads the IES profiles that a scene names."""

from pathlib import Path

from pathtracer.errors import located
from pathtracer.formats import omissions
from pathtracer.scene.lights.profile import Profile


class Profiles:
    """Reads each file once, so that the lights which name it share its tables."""

    def __init__(self) -> None:
        self._read: dict[Path, Profile] = {}

    def read(self, path: Path) -> Profile:
        if path not in self._read:
            from pathtracer.images.ies import read_ies

            with located(path):
                fields, warnings = read_ies(path)
                self._read[path] = Profile(**fields)
            for message in warnings:
                omissions.add(message, path.name)
        return self._read[path]
