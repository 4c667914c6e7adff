"""Works out where prims stand at one time: by their transforms, their skeletons and the point instancers above them."""

from typing import Any

import numpy as np
from pxr import Usd, UsdGeom

from pathtracer.errors import InputError, located
from pathtracer.formats.usd.copies import check_count, products
from pathtracer.formats.usd.records import Place, Pose
from pathtracer.formats.usd.stage.skinning import Skins
from pathtracer.formats.usd.stage.values import typed_value

UNFOLLOWED = (
    "its parts change with time, and it has no velocities; shorten the shutter, or load it at that time"
)


class Poser:
    """Poses prims at the time code `time`. The copies in an instancer are those that it has at the time code `base`."""

    def __init__(self, stage: Any, to_world: np.ndarray, skins: Skins, time: float, base: float) -> None:
        self._stage, self._to_world, self._skins = stage, to_world, skins
        self._time, self._base = Usd.TimeCode(time), Usd.TimeCode(base)
        self._transforms = UsdGeom.XformCache(self._time)
        self._copies: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        self._chosen: dict[tuple[str, int], np.ndarray] = {}

    def pose(self, place: Place, prim: Any = None) -> Pose:
        prim = prim or self._stage.GetPrimAtPath(place.path)
        if not place.instancers:
            return Pose(self._to_world @ self._matrix(prim))
        copies = None
        for path, index in reversed(place.instancers):
            instancer = self._stage.GetPrimAtPath(path)
            root = self._stage.GetPrimAtPath(prototypes_of(instancer)[index])
            local = self._matrix(prim, root.GetParent())
            outer = self._copies_of(instancer, index)
            with located(path):
                copies = products(outer, local, copies)
            prim = instancer
        return Pose(self._to_world @ self._matrix(prim), copies)

    def _matrix(self, prim: Any, ancestor: Any = None) -> np.ndarray:
        space, skinned = self._skins.space_of(prim, self._time)
        if ancestor:
            matrix = self._transforms.ComputeRelativeTransform(space, ancestor)[0]
        else:
            matrix = self._transforms.GetLocalToWorldTransform(space)
        result = np.asarray(matrix if skinned is None else skinned * matrix).T
        if result[3].tolist() != [0, 0, 0, 1]:
            if not np.allclose(result[3], (0, 0, 0, 1), atol=1e-6):
                raise InputError(
                    f"{prim.GetPath()}: its transform is projective or not finite, and so places nothing"
                )
            result = np.vstack([result[:3], (0, 0, 0, 1)])
        return result

    def instances_of(self, prim: Any) -> tuple[np.ndarray, np.ndarray]:
        """Returns each instance's matrix, and its prototype's index, which is -1 where it is hidden."""
        if (path := str(prim.GetPath())) not in self._copies:
            with located(path):
                self._copies[path] = self._all_copies(UsdGeom.PointInstancer(prim))
        return self._copies[path]

    def _copies_of(self, prim: Any, index: int) -> np.ndarray:
        if ((path := str(prim.GetPath())), index) not in self._chosen:
            matrices, indices = self.instances_of(prim)
            is_chosen = indices == index
            self._chosen[path, index] = matrices if is_chosen.all() else matrices.compress(is_chosen, axis=0)
        return self._chosen[path, index]

    def _all_copies(self, instancer: Any) -> tuple[np.ndarray, np.ndarray]:
        written = instancer.GetProtoIndicesAttr().Get(self._base)
        indices = np.array(written or (), np.int32)
        check_count(len(indices))
        if not len(indices):
            return np.zeros((0, 3, 4), np.float32), indices
        if indices.min() < 0 or indices.max() >= len(prototypes_of(instancer.GetPrim())):
            raise InputError("protoIndices: has an index past the end of its prototypes")
        start = sample_to_follow(instancer, ["protoIndices", "ids"], self._time, self._base)
        matrices = instancer.ComputeInstanceTransformsAtTime(
            self._time, start, instancer.ExcludeProtoXform, instancer.IgnoreMask
        )
        if len(matrices) != len(indices):
            raise InputError("its positions, orientations or scales are not as many as its protoIndices")
        if instancer.GetInvisibleIdsAttr().Get(self._base) or instancer.GetPrim().HasMetadata("inactiveIds"):
            typed_value(instancer.GetIdsAttr(), self._base, exactly=True)
        if mask := instancer.ComputeMaskAtTime(self._base):
            if len(mask) != len(indices):
                raise InputError("its ids are not as many as its protoIndices")
            indices[~np.array(mask)] = -1
        return np.asarray(matrices)[:, :, :3].swapaxes(1, 2).astype(np.float32, order="C"), indices


def prototypes_of(instancer: Any) -> list[Any]:
    return instancer.GetRelationship("prototypes").GetForwardedTargets()


def sample_to_follow(schema: Any, names: list[str], time: Any, base: Any) -> Any:
    """Returns the time whose sample velocities start from: `time` itself, unless the attributes in `names` change."""
    attributes = map(schema.GetPrim().GetAttribute, names)
    if time == base or all(
        not (each and each.ValueMightBeTimeVarying()) or each.Get(time) == each.Get(base)
        for each in attributes
    ):
        return time
    if not schema.GetVelocitiesAttr().HasAuthoredValue():
        raise InputError(UNFOLLOWED)
    return base
