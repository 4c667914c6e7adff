"""Says which pose, variant or scene of a glTF or USD file, or which parameters of a Mitsuba file, are wanted."""

from collections.abc import Sequence
from numbers import Real
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from pathtracer.errors import InputError, suggestion
from pathtracer.scene.base import Description

_FORMATS = {
    "time": ("glTF", "USD"),
    "animation": ("glTF",),
    "variant": ("glTF", "USD"),
    "gltf_scene": ("glTF",),
    "subdivision": ("USD",),
    "defines": ("Mitsuba",),
}


def _written(value: Any) -> Any:
    return str(value).lower() if isinstance(value, Real) else value


class Selection(Description):
    """`time` is in seconds, `subdivision` is a USD file's level, and `defines` are a Mitsuba file's parameters.

    Each other field is a name or an index.
    """

    time: float | None = None
    animation: int | str | None = None
    variant: int | str | None = None
    gltf_scene: int | str | None = None
    subdivision: Annotated[int, Field(ge=0, le=12)] | None = None
    defines: dict[str, Annotated[str, BeforeValidator(_written)]] | None = None

    def check(self, file_format: str = "") -> None:
        for name, value in self:
            if value not in (None, {}) and file_format not in _FORMATS[name]:
                raise InputError(f"{name}: applies only to a {' or '.join(_FORMATS[name])} file")


def chosen_index(wanted: int | str, items: Sequence[Any], kind: str) -> int:
    """Finds an item by its name or its index. A name such as "1" wins over the index that is written alike."""
    keys = {str(index): index for index in range(len(items))}
    names = {item.name: index for index, item in reversed(list(enumerate(items))) if item.name}
    index = (keys | names if isinstance(wanted, str) else keys).get(str(wanted))
    if index is None:
        known = suggestion(str(wanted), names or keys) if items else "the file has none"
        raise InputError(f"no {kind} '{wanted}'; {known}")
    return index
