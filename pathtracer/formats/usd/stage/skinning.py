"""Applies UsdSkel's blend shapes and skeletons."""

from typing import Any

import numpy as np
from pxr import Usd, UsdGeom, UsdSkel, Vt

from pathtracer.errors import InputError
from pathtracer.formats.usd.records import Attribute


class Skins:
    """Knows the skeleton of each prim under the roots that it has been given."""

    def __init__(self) -> None:
        self._cache = UsdSkel.Cache()
        self._bound: dict[Any, tuple[Any, Any]] = {}

    def add_root(self, prim: Any) -> None:
        root, predicate = UsdSkel.Root(prim), Usd.TraverseInstanceProxies()
        self._cache.Populate(root, predicate)
        for binding in self._cache.ComputeSkelBindings(root, predicate):
            skeleton = self._cache.GetSkelQuery(binding.GetSkeleton())
            for skin in binding.GetSkinningTargets():
                self._bound[skin.GetPrim().GetPath()] = skeleton, skin

    def is_bound(self, prim: Any) -> bool:
        return bool(self._bound) and prim.GetPath() in self._bound

    def key_times(self, prim: Any) -> list[float]:
        if not self.is_bound(prim) or not (animation := self._bound[prim.GetPath()][0].GetAnimQuery()):
            return []
        return [*animation.GetJointTransformTimeSamples(), *animation.GetBlendShapeWeightTimeSamples()]

    def space_of(self, prim: Any, time: Any) -> tuple[Any, Any]:
        """Returns the prim whose space holds this one's points, and the matrix of a shape that a joint carries."""
        if not self.is_bound(prim):
            return prim, None
        skeleton, skin = self._bound[prim.GetPath()]
        if not skin.HasJointInfluences():
            return prim, None
        if prim.IsA(UsdGeom.PointBased):
            return skeleton.GetPrim(), None
        return skeleton.GetPrim(), skin.ComputeSkinnedTransform(_joints(skeleton, time), time)

    def deformed(
        self, prim: Any, points: np.ndarray, normals: Attribute | None, time: Any
    ) -> tuple[np.ndarray, Attribute | None]:
        """Takes normals that are not indexed."""
        skeleton, skin = self._bound[prim.GetPath()]
        rows = _points_of(prim, normals, time)
        if skin.HasBlendShapes() and skeleton.GetAnimQuery():
            point_offsets, normal_offsets = _blend_offsets(prim, skeleton, skin, len(points), time)
            points = points + point_offsets
            if normals:
                normals = normals._replace(values=normals.values + normal_offsets[rows])
        if not skin.HasJointInfluences():
            return points, normals
        joints = _joints(skeleton, time)
        moved = _skinned(skin, joints, points, time)
        if normals:
            # Skinning is affine at each point, so a long step along each axis gives its matrix there.
            steps = np.eye(3) * (np.abs(points).max() or 1)
            x, y, z = (_skinned(skin, joints, points + step, time) - moved for step in steps)
            cofactors = np.stack([np.cross(y, z), np.cross(z, x), np.cross(x, y)], axis=1)
            turned = np.einsum("ni,nij->nj", normals.values, cofactors[rows], dtype=np.float64)
            normals = normals._replace(
                values=turned / np.linalg.norm(turned, axis=1, keepdims=True).clip(1e-300)
            )
        return moved, normals


def _joints(skeleton: Any, time: Any) -> Any:
    if not (joints := skeleton.ComputeSkinningTransforms(time)):
        raise InputError(
            f"{skeleton.GetPrim().GetPath()}: its joints, bindTransforms and restTransforms do not agree"
        )
    return joints


def _skinned(skin: Any, joints: Any, points: np.ndarray, time: Any) -> np.ndarray:
    moved = Vt.Vec3fArray.FromNumpy(points.astype(np.float32))
    if not skin.ComputeSkinnedPoints(joints, moved, time):
        raise InputError("its jointIndices and jointWeights do not fit its points and its skeleton")
    return np.array(moved)


def _points_of(prim: Any, normals: Attribute | None, time: Any) -> Any:
    """Returns, for each normal, the index of a point that it belongs to."""
    if not normals or normals.interpolation in ("vertex", "varying"):
        return slice(None)
    if normals.interpolation == "constant":
        return [0]
    corners = np.asarray(prim.GetAttribute("faceVertexIndices").Get(time))
    sizes = np.asarray(prim.GetAttribute("faceVertexCounts").Get(time))
    return corners if normals.interpolation == "faceVarying" else corners[np.cumsum(sizes) - sizes]


def _blend_offsets(
    prim: Any, skeleton: Any, skin: Any, count: int, time: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Returns what the blend shapes add to each point, and to its normal."""
    offsets = np.zeros((2, count, 3), np.float32)
    weights = skeleton.GetAnimQuery().ComputeBlendShapeWeights(time)
    if not weights:
        return offsets[0], offsets[1]
    if mapper := skin.GetBlendShapeMapper():
        weights = mapper.Remap(weights)
    query = UsdSkel.BlendShapeQuery(UsdSkel.BindingAPI(prim))
    targets = query.ComputeBlendShapePointIndices()
    for weight, shape, part in zip(*query.ComputeSubShapeWeights(weights), strict=True):
        rows = np.asarray(targets[shape]) if len(targets[shape]) else np.arange(count)
        if between := query.GetInbetween(part):
            values = between.GetOffsets(), between.GetNormalOffsets()
        else:
            whole = query.GetBlendShape(shape)
            values = whole.GetOffsetsAttr().Get(), whole.GetNormalOffsetsAttr().Get()
        for total, value in zip(offsets, values, strict=True):
            if value and (len(value) != len(rows) or rows.min() < 0 or rows.max() >= count):
                raise InputError("the offsets of a blend shape do not fit its points")
            if value:
                total[rows] += weight * np.asarray(value)
    return offsets[0], offsets[1]
