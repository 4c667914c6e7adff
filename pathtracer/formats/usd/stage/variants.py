"""Chooses a stage's variants, in its session layer."""

import re
from typing import Any, NamedTuple

from pxr import Sdf, Usd

from pathtracer.errors import InputError, suggestion

_CHOICE = re.compile(
    r"(?P<path>/[^{}]*)\{(?P<own_set>[^=]+)=(?P<own>[^}]+)\}|(?:(?P<set>[^=]+)=)?(?P<name>[^={}]+)"
)
_MOST_ROUNDS = 64


class _Choice(NamedTuple):
    """An empty `path` or `variant_set` stands for any."""

    path: str
    variant_set: str
    name: str

    def applies(self, path: str, variant_set: str, name: str) -> bool:
        return self.path in ("", path) and self.variant_set in ("", variant_set) and self.name == name


def select_variants(stage: Any, wanted: str) -> None:
    """Takes choices such as "red", "color=red" or "/Car{color=red}", with commas between them. The last one wins.

    A choice may bring further sets into being, so the stage is searched again until nothing changes.
    """
    choices = {text.strip(): _parsed(text.strip()) for text in wanted.split(",")}
    used, known = set(), set()
    for _ in range(_MOST_ROUNDS):
        edits = []
        for prim in stage.Traverse(Usd.TraverseInstanceProxies(Usd.PrimIsActive & ~Usd.PrimIsAbstract)):
            for set_name in prim.GetVariantSets().GetNames() if prim.HasVariantSets() else ():
                variants, path = prim.GetVariantSet(set_name), str(prim.GetPath())
                names = variants.GetVariantNames()
                known |= {f"{set_name}={name}" for name in names}
                matches = [
                    text
                    for text, choice in choices.items()
                    if any(choice.applies(path, set_name, name) for name in names)
                ]
                used.update(matches)
                if matches and (name := choices[matches[-1]].name) != variants.GetVariantSelection():
                    edits.append((prim.GetPath(), _instances_above(prim), set_name, name))
        if not edits:
            break
        _apply(stage.GetSessionLayer(), edits)
    for text in choices:
        if text not in used:
            raise InputError(
                f"no variant '{text}'; {suggestion(text, known) if known else 'the file has none'}"
            )


def _parsed(text: str) -> _Choice:
    if not (match := _CHOICE.fullmatch(text)):
        raise InputError(f"variant: should be NAME, SET=NAME or /PRIM{{SET=NAME}}, got '{text}'")
    parts = match["path"], match["own_set"] or match["set"], match["own"] or match["name"]
    return _Choice(*((part or "").strip() for part in parts))


def _instances_above(prim: Any) -> list[Any]:
    paths = []
    while prim.IsInstanceProxy():
        prim = prim.GetParent()
        paths += [prim.GetPath()] * prim.IsInstance()
    return paths


def _apply(session: Any, edits: list[tuple[Any, list[Any], str, str]]) -> None:
    with Sdf.ChangeBlock():
        for path, instances, set_name, name in edits:
            for instance in instances:  # Nothing within an instance can be changed.
                Sdf.CreatePrimInLayer(session, instance).instanceable = False
            Sdf.CreatePrimInLayer(session, path).variantSelections[set_name] = name
