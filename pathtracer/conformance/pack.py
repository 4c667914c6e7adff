"""The scenes of the pack. What a name stands for never changes, so frames of an older export can be graded."""

import functools
from collections.abc import Iterable

from pathtracer.conformance.case import Case
from pathtracer.conformance.cases import (
    environments,
    glass,
    lights,
    reflection,
    surfaces,
    textures,
    transport,
    views,
)
from pathtracer.errors import InputError, suggestion

FORMAT_VERSION = 1
_GROUPS = (views, surfaces, lights, transport, textures, reflection, glass, environments)


@functools.cache
def all_cases() -> dict[str, Case]:
    return {case.name: case for group in _GROUPS for case in group.cases()}


def select(names: Iterable[str]) -> list[Case]:
    """Returns the cases with the given names, or all of them if there are no names."""
    cases = all_cases()
    wanted = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    for name in wanted:
        if name not in cases:
            raise InputError(f"no scene named '{name}' in the pack; {suggestion(str(name), cases)}")
    return [cases[name] for name in wanted or cases]
