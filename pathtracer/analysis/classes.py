"""Settles the numbers and the names of the classes that label objects in a dataset."""

import zlib
from collections.abc import Iterable, Mapping

from pathtracer.errors import InputError, warn
from pathtracer.scene.scene import Scene

Label = tuple[int, str]  # It holds a `class_id` and a `class_name`, either of which may be unset.
_MAX_DERIVED = 2**24  # Training code often keeps labels as float32, which is exact up to this.


def class_labels(scene: Scene) -> set[Label]:
    return {(item.class_id, item.class_name) for item in scene.objects} - {(0, "")}


def class_names(labels: Iterable[Label]) -> dict[int, str]:
    """Maps each `class_id` that has a name to that name. Two names for one number are an error."""
    names: dict[int, str] = {}
    for number, name in sorted(labels):
        if number and name and names.setdefault(number, name) != name:
            raise InputError(
                f"class_id {number} has two names, '{names[number]}' and '{name}'; give each class a number of its own"
            )
    return names


def categories(labels: set[Label], earlier: Mapping[str, int]) -> dict[Label, Label]:
    """Completes each label, so that it has both a number and a name.

    A name that has no `class_id` anywhere keeps the number that it had `earlier`. Otherwise its number is a checksum
    of the name, and so is the same in every dataset, whatever other classes that holds.
    """
    names = {number: f"class {number}" for number, _ in labels if number} | class_names(labels)
    numbers = {name: number for number, name in names.items()}
    given = list(names.values())
    unnumbered = sorted(
        {name for number, name in labels if not number}, key=lambda name: (name not in earlier, name)
    )
    for name in unnumbered:
        if given.count(name) > 1:
            raise InputError(
                f"the class '{name}' has several numbers, so each of its objects needs a class_id"
            )
        if name not in numbers:
            number = wanted = (
                earlier.get(name) or 1 + zlib.crc32(name.encode(errors="replace")) % _MAX_DERIVED
            )
            while number in names:
                number += 1
            if number != wanted:
                warn(
                    f"the class '{name}' is numbered {number}, since {wanted} is '{names[wanted]}'; give it a class_id"
                )
            names[number], numbers[name] = name, number
    return {label: (number := label[0] or numbers[label[1]], names[number]) for label in labels}
