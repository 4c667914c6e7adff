"""Describes how a lamp's intensity varies with direction.

Directions are in the light's frame: along its `up`, to its left, and along its `direction`.
"""

import os
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from pathtracer.errors import located, printable, warn
from pathtracer.images.origins import Origin, derived, note_origin
from pathtracer.scene.base import MAX_RADIANCE, Description
from pathtracer.util.confinement import recording_files

ROUNDING = 1e-3  # Angles that differ by fewer degrees are the same.
RINGS, SECTORS = 128, 64  # A `Beam` has so many cells.
_POINTS = 4, 2  # A cell is judged by so many points along each of those.
# Every cell counts as brighter by this fraction of the mean, in case its points missed some light.
_EVEN = 0.02
# For each photometry, the rows are the directions of the azimuths 0 and 90, and of the pole.
_AXES = {
    "A": [(0, 0, 1), (0, -1, 0), (-1, 0, 0)],
    "B": [(0, 0, 1), (1, 0, 0), (0, 1, 0)],
    "C": [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
}


def _numbers(value: Any) -> np.ndarray:
    try:
        array = np.array(value, np.float64, order="C")
    except (TypeError, ValueError):
        raise ValueError("should be a rectangular array of numbers") from None
    if not (np.abs(array) <= MAX_RADIANCE).all():
        raise ValueError(f"should be finite, and at most {MAX_RADIANCE:g}")
    array.flags.writeable = False
    return derived(array, value)


_Numbers = Annotated[np.ndarray, BeforeValidator(_numbers)]


class Web(NamedTuple):
    """A profile in spherical coordinates about its own `axes`, with its symmetry written out.

    `candelas` has a row for each of the `azimuths`, which rise from 0, and a column for each of the `polar` angles.
    """

    axes: np.ndarray
    azimuths: np.ndarray
    polar: np.ndarray
    candelas: np.ndarray

    def at(self, azimuths: np.ndarray, polar: np.ndarray) -> np.ndarray:
        """Interpolates linearly in both angles. There is no light beyond the table."""
        rows, down, has_row = _spans(self.azimuths, azimuths)
        columns, across, has_column = _spans(self.polar, polar)
        first, second = (
            self.candelas[row, columns] * (1 - across) + self.candelas[row, columns + 1] * across
            for row in (rows, rows + 1)
        )
        return (first * (1 - down) + second * down) * has_row * has_column


def _spans(angles: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the span that each wanted angle lies in, how far along it, and whether it lies in any."""
    index, fraction = np.divmod(np.interp(wanted, angles, np.arange(len(angles))), 1)
    start = np.minimum(index, len(angles) - 2)
    is_inside = (wanted >= angles[0] - ROUNDING) & (wanted <= angles[-1] + ROUNDING)
    return start.astype(int), fraction + (index - start), is_inside


class Beam(NamedTuple):
    """What a profile sends into a cone about the light's direction.

    `weights` has the light in each of RINGS times SECTORS cells. Ring i starts where 1 minus the cosine is
    (i / RINGS)^2 of that at the rim. `mean_direction` is weighted by intensity, so a wider beam has a shorter one.
    """

    weights: np.ndarray
    flux: float
    mean_direction: np.ndarray


class Profile(Description):
    """A lamp's `candelas`, with a row for each `horizontal` angle and a column for each `vertical` one, in degrees.

    The angles and their symmetries are those of an IES file of that type of `photometry`. In type C the vertical angle
    is from the light's `direction`, and one horizontal angle stands for all. `mirrored` swaps left and right.
    """

    positional = ("candelas", "vertical", "horizontal")

    candelas: _Numbers
    vertical: _Numbers
    horizontal: _Numbers = Field(default_factory=lambda: _numbers([0]))
    photometry: Literal["A", "B", "C"] = "C"
    mirrored: bool = False

    @classmethod
    def read(cls, path: str | os.PathLike) -> Self:
        """Reads an IES file."""
        with recording_files() as files, located(path):
            from pathtracer.images.ies import read_ies

            fields, faults = read_ies(Path(path))
            profile = cls(**fields)
        warnings = tuple(printable(f"{path}: {fault}") for fault in faults)
        for message in warnings:
            warn(message)
        note_origin(profile.candelas, Origin(tuple(files), warnings))
        return profile

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, angles in ("vertical", self.vertical), ("horizontal", self.horizontal):
            if angles.ndim != 1 or not len(angles):
                raise ValueError(f"{name}: should be a list of angles")
        shape = len(self.horizontal), len(self.vertical)
        if np.atleast_2d(self.candelas).shape != shape:
            raise ValueError(f"candelas: should have the shape {shape}, got {self.candelas.shape}")
        if self.candelas.min() < 0:
            raise ValueError("candelas: should not be negative")
        _ = self.web  # This checks the angles.
        return self

    @cached_property
    def web(self) -> Web:
        vertical, horizontal, candelas = self.vertical, self.horizontal, np.atleast_2d(self.candelas)
        if self.photometry == "C":
            _check_angles("vertical", vertical, 0, 180)
            polar, (azimuths, candelas) = vertical, _all_round(horizontal, candelas)
        else:
            is_a = self.photometry == "A"
            _check_angles("vertical", vertical, *((-90, 90) if is_a else (-180, 180)))
            _check_angles("horizontal", horizontal, *((-180, 180) if is_a else (-90, 90)))
            horizontal, candelas = _both_sides(horizontal, candelas)
            vertical, turned = _both_sides(vertical, candelas.T)
            azimuths, polar, candelas = (
                (horizontal, vertical + 90, turned.T) if is_a else (vertical, horizontal + 90, turned)
            )
        cosine, sine = np.cos(np.radians(azimuths[0])), np.sin(np.radians(azimuths[0]))
        axes = np.array([(cosine, sine, 0), (-sine, cosine, 0), (0, 0, 1)]) @ _AXES[self.photometry]
        return Web(axes * (1, -1 if self.mirrored else 1, 1), azimuths - azimuths[0], polar, candelas)

    @cached_property
    def mirror_image(self) -> Self:
        return self.replace(mirrored=not self.mirrored)

    @cached_property
    def peak(self) -> float:
        return float(self.candelas.max())

    @cached_property
    def flux(self) -> float:
        """Gives the integral of the candelas over all directions, in lumens."""
        web = self.web
        rings = np.diff(np.radians(web.azimuths)) @ (web.candelas[1:] + web.candelas[:-1]) / 2
        polar = np.radians(web.polar)
        mean_cosines = np.cos((polar[1:] + polar[:-1]) / 2) * np.sinc(np.diff(polar) / (2 * np.pi))
        return float(rings @ -np.diff([np.cos(polar[0]), *mean_cosines, np.cos(polar[-1])]))

    @cached_property
    def reach(self) -> float:
        """Gives an angle from the light's direction beyond which there is no light."""
        web = self.web
        if self.photometry != "C":
            return 90 if max(np.abs(self.vertical).max(), np.abs(self.horizontal).max()) <= 90 else 180
        lit = np.flatnonzero(web.candelas.any(axis=0))
        return max(float(web.polar[min(lit.max(initial=0) + 1, len(web.polar) - 1)]), 0.1)

    def toward(self, directions: np.ndarray) -> np.ndarray:
        """Returns the candelas in (..., 3) directions."""
        x, y, z = np.moveaxis(directions @ self.web.axes.T, -1, 0)
        return self.web.at(np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(np.hypot(x, y), z)))

    @cached_property
    def _beams(self) -> dict[float, Beam]:
        return {}

    def beam(self, half_angle: float) -> Beam:
        """Estimates the light within so many degrees of the light's direction. Its flux is 0 only if all is dark."""
        if half_angle not in self._beams:
            radii, turns = ((np.arange(n) + 0.5) / n for n in np.multiply((RINGS, SECTORS), _POINTS))
            height = 2 * np.sin(np.radians(half_angle / 2)) ** 2
            directions = directions_at(np.degrees(np.arccos(1 - height * radii**2)), 360 * turns).swapaxes(
                0, 1
            )
            solid_angles = 4 * np.pi * height * radii[:, None] / (len(radii) * len(turns))
            fluxes = (self.toward(directions) + 1e-9 * self.peak) * solid_angles
            flux = float(fluxes.sum())
            weights = fluxes + _EVEN * flux * solid_angles / (2 * np.pi * height)
            self._beams[half_angle] = Beam(
                weights.reshape(RINGS, _POINTS[0], SECTORS, _POINTS[1]).sum(axis=(1, 3)),
                flux,
                np.tensordot(fluxes, directions, 2) / (flux or 1),
            )
        return self._beams[half_angle]


def directions_at(vertical: np.ndarray, horizontal: np.ndarray) -> np.ndarray:
    """Returns the (horizontal, vertical, 3) directions of type C's angles."""
    polar, around = np.radians(vertical), np.radians(horizontal)[:, None]
    parts = np.sin(polar) * np.cos(around), np.sin(polar) * np.sin(around), np.cos(polar)
    return np.dstack(np.broadcast_arrays(*parts))


def _check_angles(name: str, angles: np.ndarray, low: float, high: float) -> None:
    if (np.diff(angles) < 0).any() or angles[-1] == angles[0]:
        raise ValueError(f"the {name} angles should be two or more, and should rise")
    if angles[0] < low - ROUNDING or angles[-1] > high + ROUNDING:
        raise ValueError(
            f"the {name} angles should lie from {low:g} to {high:g}, but run from {angles[0]:g} to {angles[-1]:g}"
        )


def _both_sides(angles: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In types A and B, angles that start at 0 stand for both sides."""
    if angles[0]:
        return angles, rows
    return np.concatenate([-angles[:0:-1], angles]), np.concatenate([rows[:0:-1], rows])


def _all_round(angles: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Extends type C's planes to a whole turn. Those that span a quarter or a half of one are mirrored."""
    if angles[0] == 270 and angles[-1] == 90:
        angles = np.where(angles >= 270, angles - 360, angles)
    if len(angles) > 1:
        _check_angles("horizontal", angles, angles[0], angles[0] + 360)
    for span in 90, 180:
        if abs(angles[-1] - angles[0] - span) < ROUNDING:
            angles = np.concatenate([angles, 2 * angles[-1] - angles[-2::-1]])
            rows = np.concatenate([rows, rows[-2::-1]])
    if 0 < angles[-1] - angles[0] < 180:
        raise ValueError(
            f"the horizontal angles should span 0, 90, or at least 180 degrees, but span {np.ptp(angles):g}"
        )
    if angles[-1] - angles[0] < 360 - ROUNDING:
        return np.append(angles, angles[0] + 360), np.concatenate([rows, rows[:1]])
    return angles, rows


def _profile(value: Any) -> Profile | None:
    if isinstance(value, str | os.PathLike):
        return Profile.read(value)
    if value is not None and not isinstance(value, Profile):
        raise ValueError(f"should be the name of an IES file, or a Profile, got {repr(value)[:60]}")
    return value


OptionalProfile = Annotated[Profile | None, PlainValidator(_profile)]
