"""Records what a reader or a writer dropped, approximated or repaired.

All reading and writing runs within `collecting`. Outside it `add` raises, so that no omission is lost in silence.
"""

from collections import Counter
from contextlib import AbstractContextManager
from contextvars import ContextVar

import numpy as np

from pathtracer.errors import printable
from pathtracer.util.scoped import scoped

_PLACES_SHOWN = 3


class Record:
    """Has one message for each kind of omission, with the places where it occurred and the count of its repairs."""

    def __init__(self) -> None:
        self.places: dict[str, dict[str, None]] = {}
        self.counts: Counter[str] = Counter()

    def messages(self) -> tuple[str, ...]:
        return tuple(
            printable(message + _listing(list(filter(None, places)), self.counts[message]))
            for message, places in self.places.items()
        )


_record: ContextVar[Record] = ContextVar("omissions")
_place = ContextVar("place", default="")


def collecting() -> AbstractContextManager[Record]:
    """Gives a new record, which takes the block's omissions. A record that is further out does not get them."""
    return scoped(_record, Record())


def about(place: str) -> AbstractContextManager[str]:
    """Sets the place of the block's omissions that name none themselves."""
    return scoped(_place, place)


def add(message: str, place: str = "") -> None:
    _record.get().places.setdefault(message, {})[place or _place.get()] = None


def add_all(other: Record) -> None:
    for message, places in other.places.items():
        for place in places:
            add(message, place)
        _record.get().counts[message] += other.counts[message]


def repaired(count: int | np.integer, message: str, place: str = "") -> None:
    """Records that `count` values with a plain intent were repaired. A count of 0 records nothing."""
    if count:
        add(message, place)
        _record.get().counts[message] += int(count)


def _listing(places: list[str], count: int) -> str:
    more = f" and {len(places) - _PLACES_SHOWN} more" if len(places) > _PLACES_SHOWN else ""
    parts = [f"{count:,} in all"] * bool(count) + [", ".join(places[:_PLACES_SHOWN]) + more] * bool(places)
    return f" ({': '.join(parts)})" if parts else ""
