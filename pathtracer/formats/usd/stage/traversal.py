"""Walks a stage, and lists what a final render shows."""

from typing import Any, NamedTuple

import numpy as np
from pxr import Usd, UsdGeom

from pathtracer.errors import InputError, located
from pathtracer.formats import omissions
from pathtracer.formats.usd.copies import check_count
from pathtracer.formats.usd.records import Attribute, Gprim, Place, Placed
from pathtracer.formats.usd.stage.bindings import Bindings, names_material, with_looks
from pathtracer.formats.usd.stage.crowds import MAX_PRIMS, Crowd, Crowds, check_prim_count
from pathtracer.formats.usd.stage.geometry import KINDS
from pathtracer.formats.usd.stage.layers import check_clips
from pathtracer.formats.usd.stage.posing import Poser, prototypes_of
from pathtracer.formats.usd.stage.primvars import constant_primvars, for_copies, instance_primvars
from pathtracer.formats.usd.stage.skinning import Skins
from pathtracer.formats.usd.stage.values import check_types, kind_of, known_value, plain_prim

_MOST_NESTED = 16
_SHOWN = Usd.TraverseInstanceProxies()
# Prototypes are often kept out of sight below an `over` or a class.
_IN_PROTOTYPES = Usd.TraverseInstanceProxies(Usd.PrimIsActive & Usd.PrimHasDefiningSpecifier)
_NOT_DRAWN = ("Material", "Shader", "NodeGraph", "SkelAnimation", "BlendShape", "GeomSubset")
_GROUPS = ("Xform", "Scope", "", "SkelRoot", "Skeleton")
_WHOLE = ("default", "inherited")
_LOOKS = ("material:binding", "primvars:")
_INSTANCE_ARRAYS = ("positions", "orientations", "orientationsf", "scales")


class _State(NamedTuple):
    """What a prim takes from its ancestors. `names_material` is whether one of them has a binding, valid or not.

    `looks` differs wherever their bindings or primvars may. It is None where no instance may join a crowd.
    """

    instancers: tuple[tuple[str, int], ...] = ()
    copy_count: int = 1
    is_rendered: bool = True
    is_shown: bool = True
    primvars: dict[str, Attribute] = {}  # noqa: RUF012
    moves: bool = False
    copies_move: bool = False
    names_material: bool = False
    looks: tuple[Any, ...] | None = ()


class Traversal:
    """`has_hidden` is whether anything is hidden.

    If any visibility changes with time, all geometry is numbered, shown or not, so that ids hold from frame to frame.
    """

    def __init__(self, stage: Any, poser: Poser, skins: Skins, time: Any) -> None:
        self._stage, self._poser, self._skins, self._time = stage, poser, skins, time
        self.gprims: list[Gprim] = []
        self.lights: list[Placed] = []
        self.cameras: list[Placed] = []
        self.bindings = Bindings(time)
        self.has_hidden = False
        self._shared: dict[Any, str] = {}
        self._numbered, self._blinks = 0, False
        self._visited, self._crowds = 0, Crowds()
        check_prim_count(stage)
        self._walk([stage.GetPseudoRoot()], _State())
        self.gprims = [
            gprim._replace(materials=paths, id=gprim.id if self._blinks else None)
            for gprim, paths in zip(self.gprims, self.bindings.paths(), strict=True)
        ]
        self._crowds.apply(self.gprims)

    def _walk(self, roots: list[Any], state: _State) -> None:
        waiting = [(root, state) for root in reversed(roots)]
        while waiting:
            prim, state = waiting.pop()
            self._visited += 1
            if self._visited > MAX_PRIMS:
                raise InputError(f"has more than {MAX_PRIMS:,} prims, counting those of every instance")
            if (below := self._visit(prim, state)) and not (prim.IsInstance() and self._joins(prim, below)):
                children = prim.GetFilteredChildren(_IN_PROTOTYPES if state.instancers else _SHOWN)
                waiting += [(child, below) for child in reversed(children)]

    def _joins(self, instance: Any, state: _State) -> bool:
        """Lists what lies below an instance as one of a crowd, and returns True, if it is one of very many."""
        if state.looks is None or state.moves:
            return False
        key = instance.GetPrototype(), state.is_rendered, state.looks
        if not self._crowds.is_numerous(key):
            return False
        if is_first := key not in self._crowds.found:
            self._crowds.found[key] = self._first_of_crowd(instance, state)
        if crowd := self._crowds.found[key]:
            crowd.roots.append(self._poser.pose(Place(""), instance).matrix)
        return is_first or crowd is not None

    def _first_of_crowd(self, instance: Any, state: _State) -> Crowd | None:
        first, others = len(self.gprims), len(self.lights) + len(self.cameras)
        self._walk(instance.GetFilteredChildren(_SHOWN), state._replace(looks=None))
        parts = {}
        for index, gprim in enumerate(self.gprims[first:], first):
            prim = self._stage.GetPrimAtPath(gprim.place.path)
            matrix, resets = UsdGeom.XformCache(self._time).ComputeRelativeTransform(prim, instance)
            if resets or gprim.moves or gprim.light or gprim.place.instancers:
                return None
            parts[index] = np.array(matrix).T
        return Crowd(parts) if others == len(self.lights) + len(self.cameras) else None

    def _visit(self, prim: Any, state: _State) -> _State | None:
        """Lists the prim, and returns the state of its children, or None if they are not shown."""
        if prim.HasAuthoredMetadata("clips"):
            check_clips(prim)
        kind = kind_of(prim)
        if kind in _NOT_DRAWN:
            return None
        names = prim.GetAuthoredPropertyNames()
        state = self._inherited(prim, names, state)
        is_hidden = (
            "visibility" in names and known_value(prim.GetAttribute("visibility"), self._time) == "invisible"
        )
        if "visibility" in names and prim.GetAttribute("visibility").ValueMightBeTimeVarying():
            self._blinks, self.has_hidden = True, self.has_hidden or is_hidden
            state, is_hidden = state._replace(is_shown=state.is_shown and not is_hidden, looks=None), False
        if kind == "Camera":
            self._add(self.cameras, prim, state)
        elif is_hidden:
            self.has_hidden = True
            for other in Usd.PrimRange(prim):  # Hiding a camera hides only its icon.
                if kind_of(other) == "Camera":
                    self._add(self.cameras, other, state._replace(moves=True))
            return None
        elif kind == "SkelRoot":
            self._skins.add_root(prim)
        elif kind in _GROUPS:
            pass
        elif not state.is_rendered:
            self.has_hidden = True
        else:
            self._draw(prim, kind, state)
        if kind == "PointInstancer":
            return None
        return (
            state
            if kind in KINDS and not prim.GetAllChildrenNames()
            else self._with_primvars(prim, names, state)
        )

    def _inherited(self, prim: Any, names: list[str], state: _State) -> _State:
        if "purpose" in names and (purpose := known_value(prim.GetAttribute("purpose"), self._time)):
            state = state._replace(is_rendered=purpose in ("default", "render"))
        if "xformOpOrder" in names and UsdGeom.Xformable(prim).TransformMightBeTimeVarying():
            state = state._replace(copies_move=True) if state.instancers else state._replace(moves=True)
        if "material:binding" in names:
            state = state._replace(names_material=names_material(prim, self._time))
        if state.looks is not None and (own := [name for name in names if name.startswith(_LOOKS)]):
            state = state._replace(looks=with_looks(state.looks, prim, own, self._time))
        if "model:drawMode" in names and prim.GetAttribute("model:drawMode").Get() not in _WHOLE:
            omissions.add("draw modes are for viewports; the whole model is shown", str(prim.GetPath()))
        return state

    def _with_primvars(self, prim: Any, names: list[str], state: _State) -> _State:
        if not any(name.startswith("primvars:") for name in names):
            return state
        return state._replace(primvars=state.primvars | constant_primvars(prim, self._time))

    def _draw(self, prim: Any, kind: str, state: _State) -> None:
        is_light = prim.HasAPI("LightAPI")
        if is_light and any(each.HasAuthoredConnections() for each in prim.GetAuthoredAttributes()):
            omissions.add("what is connected to a light's inputs is ignored", str(prim.GetPath()))
        if kind in KINDS:
            self._add_gprim(prim, state, is_light)
        elif kind == "PointInstancer":
            self._instance(prim, state)
        elif not state.is_shown:
            pass
        elif is_light:
            self._add(self.lights, prim, state)
        elif prim.IsA(UsdGeom.Boundable) or not prim.GetPrimTypeInfo().GetSchemaTypeName():
            omissions.add(f"prims of the type {kind} are not read, and are left out", str(prim.GetPath()))

    def _add(self, placed: list[Placed], prim: Any, state: _State) -> None:
        place = Place(str(prim.GetPath()), state.instancers)
        if placed is self.cameras:  # A light's inputs are checked as they are used.
            check_types(prim, self._time)
        matrix, copies = self._poser.pose(place, prim)
        placed.append(
            Placed(plain_prim(prim, matrix, self._time), place, copies, state.moves or state.copies_move)
        )

    def _add_gprim(self, prim: Any, state: _State, is_light: bool) -> None:
        self._numbered += 1
        if not state.is_shown:
            return
        place = Place(shared := str(prim.GetPath()), state.instancers)
        pose = self._poser.pose(place, prim)
        if pose.copies is not None and not len(pose.copies):
            return
        if self._skins.is_bound(prim):  # Its skeleton may move, wherever that lies.
            state = state._replace(moves=True)
        elif prim.IsInstanceProxy():
            shared = self._shared.setdefault(prim.GetPrimInPrototype().GetPath(), shared)
        light = plain_prim(prim, pose.matrix, self._time) if is_light else None
        self.gprims.append(
            Gprim(
                place, pose, shared, (), state.primvars, state.moves, state.copies_move, light, self._numbered
            )
        )
        self.bindings.add(prim, state.names_material)

    def _instance(self, prim: Any, state: _State) -> None:
        path = str(prim.GetPath())
        if len(state.instancers) == _MOST_NESTED:
            raise InputError(f"{path}: point instancers form a cycle, or are nested over {_MOST_NESTED} deep")
        check_types(prim, self._time, exactly=True)
        varies = any(prim.GetAttribute(name).ValueMightBeTimeVarying() for name in _INSTANCE_ARRAYS)
        varies |= any(
            prim.GetAttribute(name).HasAuthoredValue() for name in ("velocities", "angularVelocities")
        )
        state = self._with_primvars(prim, prim.GetAuthoredPropertyNames(), state)
        state = state._replace(copies_move=state.copies_move or varies)
        if not (targets := prototypes_of(prim)):
            omissions.add("a point instancer has no prototypes, and is left out", path)
        # The arrays of one that is hidden at this time need not agree.
        chosen = self._poser.instances_of(prim)[1] if targets and state.is_shown else np.zeros(0)
        own = instance_primvars(prim, len(chosen), self._time) if len(chosen) else {}
        for index, target in enumerate(targets):
            root = self._stage.GetPrimAtPath(target)
            if not root:
                omissions.add(
                    "a point instancer's prototype is missing, and its instances are left out", str(target)
                )
            elif root.IsActive():
                is_chosen = chosen == index
                with located(path):
                    check_count(count := state.copy_count * int(np.count_nonzero(is_chosen)))
                below = state._replace(
                    instancers=(*state.instancers, (path, index)),
                    copy_count=count,
                    primvars=for_copies(state.primvars, state.copy_count, own, is_chosen),
                    looks=None,
                )
                self._walk([root], below)
