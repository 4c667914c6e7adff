"""Describes a participating medium, such as fog, smoke or murky water."""

import os
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from pathtracer.errors import located
from pathtracer.images.grids import Grid, check_grid_shape, read_named_grid, resampled
from pathtracer.images.origins import derived
from pathtracer.scene.base import Color, Description, Vector, grey_or_three
from pathtracer.scene.transform import affine_matrix, transform_points

MAX_EXTINCTION = 1e8  # It is per metre.
MAX_ANISOTROPY = 0.999
GRIDS = ("density", "emission_scale", "scattering_scale")  # These fields of a medium hold grids.

_PerMetre = Annotated[float, Field(ge=0, le=MAX_EXTINCTION)]
_Coefficients = Annotated[tuple[_PerMetre, _PerMetre, _PerMetre], BeforeValidator(grey_or_three)]


class Medium(Description):
    """A medium whose `absorption` and `scattering` are per metre of the world. `emission` is radiance per metre.

    `anisotropy` is the mean cosine of the Henyey-Greenstein phase function. All three coefficients are multiplied by
    `density`, a grid that is indexed [z, y, x] and interpolated between the centres of its voxels. Beyond the outermost
    centres it keeps its value, or with `fades` it falls as if it were surrounded by zeros. With `vertex_centered`, a
    grid's outermost values lie on the faces of its box, and not half a voxel inside. With the `filter` "nearest", no
    grid is interpolated.

    Two more grids, of any size, may fill the same box. `emission_scale` multiplies the emission once more, and `fades`
    with the density. `scattering_scale`, from 0 to 1, is the fraction of the scattering that is kept; the rest becomes
    absorption.

    Outside the box `bounds`, which `transform` places in the object, there is nothing. A grid fills that box, which by
    default is the one around the object's mesh.

    A grid may be the name of a `.npy`, `.vol` or `.vdb` file; `fire.vdb#flame` chooses one of an OpenVDB file's grids.
    Unless `bounds` are given, a `density` from such a file lies where the file puts it, moved by `transform`.
    """

    name: str = ""
    absorption: _Coefficients = (0.0, 0.0, 0.0)
    scattering: _Coefficients = (0.0, 0.0, 0.0)
    emission: Color = (0.0, 0.0, 0.0)
    anisotropy: Annotated[float, Field(ge=-MAX_ANISOTROPY, le=MAX_ANISOTROPY)] = 0.0
    density: np.ndarray | None = None
    emission_scale: np.ndarray | None = None
    scattering_scale: np.ndarray | None = None
    filter: Literal["trilinear", "nearest"] = "trilinear"
    fades: bool = False
    vertex_centered: bool = False
    bounds: tuple[Vector, Vector] | None = None
    transform: Annotated[np.ndarray, BeforeValidator(affine_matrix)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_files(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        grids: dict[str, Grid] = {}
        for name in GRIDS:
            with located(name):
                if isinstance(given := fields.get(name), str | os.PathLike):
                    grids[name] = read_named_grid(os.fspath(given), name)
                elif isinstance(given, Grid):
                    grids[name] = given
        fields = fields | {name: grid.values for name, grid in grids.items()}
        if "density" not in grids or (density := grids.pop("density")).matrix is None:
            return fields
        for name, grid in grids.items():
            if grid.matrix is not None:
                fields[name] = resampled(grid, density)
        return fields if fields.get("bounds") is not None else fields | _placement(density, fields)

    @field_validator(*GRIDS, mode="before")
    @classmethod
    def _grid(cls, value: Any) -> np.ndarray | None:
        """Returns (z, y, x, channels) values. A read-only array is not copied, since a grid may be large."""
        if value is None:
            return None
        try:
            given = np.asarray(value)
        except ValueError:
            raise ValueError("should be a rectangular array of numbers") from None
        if given.dtype.kind not in "biuf":
            raise ValueError(f"should be an array of numbers, got {repr(value)[:60]}")
        check_grid_shape(given.shape)
        is_fixed = not (
            given.flags.writeable or (isinstance(given.base, np.ndarray) and given.base.flags.writeable)
        )
        with np.errstate(over="ignore"):
            grid = given.astype(np.float32, order="C", copy=not is_fixed)
        if not (grid.min() >= 0 and grid.max() < np.inf):
            z = next(z for z, plane in enumerate(grid) if not (plane.min() >= 0 and plane.max() < np.inf))
            place = (z, *np.argwhere(~((grid[z] >= 0) & (grid[z] < np.inf)))[0].tolist())
            raise ValueError(f"should be finite and not negative, but is {given[place]:g} at {list(place)}")
        grid.flags.writeable = False
        return derived(grid.reshape(*grid.shape[:3], -1), given)

    @field_validator("bounds", mode="before")
    @classmethod
    def _as_lists(cls, value: Any) -> Any:
        return value.tolist() if isinstance(value, np.ndarray) else value

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.bounds and not np.less(*self.bounds).all():
            raise ValueError("bounds: the second corner should be above the first along every axis")
        if self.transform is not None and not self.bounds:
            raise ValueError("transform places the box, so give bounds too")
        if self.transform is not None and np.linalg.matrix_rank(self.transform[:3, :3]) < 3:
            raise ValueError("transform: flattens the box")
        if self.density is None and (self.emission_scale is not None or self.scattering_scale is not None):
            raise ValueError(
                "emission_scale and scattering_scale need a density; a grid of one voxel will do"
            )
        if self.scattering_scale is not None and self.scattering_scale.max() > 1:
            raise ValueError("scattering_scale: should be at most 1")
        if self.density is not None and (peak := self.peak_extinction) > MAX_EXTINCTION:
            raise ValueError(f"the extinction reaches {peak:g} per metre; the limit is {MAX_EXTINCTION:g}")
        return self

    @property
    def extinction(self) -> np.ndarray:
        return np.add(self.absorption, self.scattering)

    @property
    def peak_extinction(self) -> float:
        return float(self.extinction.max()) * (1 if self.density is None else float(self.density.max()))

    @property
    def emits(self) -> bool:
        return any(self.emission)


def _placement(density: Grid, fields: dict[str, Any]) -> dict[str, Any]:
    """Returns the `bounds` that put each voxel where its file has it, and a `transform` if those are not enough."""
    assert density.matrix is not None
    margin = 0 if fields.get("vertex_centered") else 0.5
    box = np.array([np.full(3, -margin), np.array(density.values.shape[2::-1]) - 1 + margin])
    if np.array_equal(density.matrix[:3, :3], np.diag(density.matrix.diagonal()[:3].clip(0))):
        return {"bounds": transform_points(density.matrix, box)}
    given = fields.get("transform")
    return {
        "bounds": box,
        "transform": density.matrix if given is None else affine_matrix(given) @ density.matrix,
    }
