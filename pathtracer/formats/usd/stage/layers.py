"""Opens a stage. Each layer is checked and opened here first, so that usd-core reads no file that the scene may not."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pxr import Ar, Sdf, Tf, Usd, UsdUtils

from pathtracer.errors import InputError, located
from pathtracer.formats import omissions
from pathtracer.formats.paths import find_exported_file
from pathtracer.util.confinement import check_inside
from pathtracer.util.files import check_file, is_utf8
from pathtracer.util.memory import memory_for_reading

_MISSING = "a layer is missing, and what it holds is left out"
_COMPOSITION_FAULTS = {
    "ErrorInvalidAssetPath": _MISSING,
    "ErrorInvalidSublayerPath": _MISSING,
    "ErrorUnresolvedPrimPath": "a reference or a payload names a prim that does not exist, and is left out",
    "ErrorArcCycle": "references form a cycle, which is cut",
    "ErrorSublayerCycle": "sublayers form a cycle, which is cut",
}
_BYTE_ORDER_MARKS = b"\xef\xbb", b"\xff\xfe", b"\xfe\xff"


@contextmanager
def library_errors() -> Iterator[None]:
    """Turns usd-core's errors into an `InputError` with the first cause, and none of its source lines."""
    try:
        yield
    except Tf.ErrorException as error:
        cause = " ".join(error.args[0].commentary.split()) if hasattr(error.args[0], "commentary") else ""
        cause = "it is damaged, or too large for memory" if "bad_alloc" in cause else cause
        raise InputError(f"is not valid USD: {cause[:300] or 'it cannot be read'}") from None
    except UnicodeDecodeError:
        raise InputError("is not valid USD: it is damaged, or holds text that is not UTF-8") from None


def open_stage(path: Path) -> tuple[Any, list[Any]]:
    """Returns the stage with all its payloads, and the layers that must be held for as long as it is."""
    check_file(path)
    if not is_utf8(name := str(path)):
        raise InputError("usd-core cannot open a file whose path is not UTF-8; rename it")
    with Ar.ResolverContextBinder(Ar.GetResolver().CreateDefaultContextForAsset(name)):
        root = _open_layer(name)
        opened = {name: root}
        waiting = [root]
        while waiting:
            waiting += _open_dependencies(waiting.pop(), root.expressionVariables, opened)
    with library_errors():
        return Usd.Stage.Open(root, Usd.Stage.LoadAll), list(opened.values())


def check_composition(stage: Any) -> None:
    """Checks the layers that only composition could name, and reports what could not be composed."""
    for file in used_files(stage):
        check_inside(Path(file))
    for error in stage.GetCompositionErrors():
        text = " ".join(str(error).split())
        if message := _COMPOSITION_FAULTS.get(type(error).__name__):
            names = re.findall(r"@([^@]+)@", text) if message == _MISSING else []
            omissions.add(message, Path(names[0]).name if names else str(error.rootSite.path))
        else:
            omissions.add("some composition is invalid, and is ignored", text[:200])


def check_clips(prim: Any) -> None:
    """Checks the value clips that composition names, and reports those that are missing."""
    clips = Usd.ClipsAPI(prim)
    for name in clips.GetClips():
        for asset in clips.ComputeClipAssetPaths(name):
            if asset.resolvedPath:
                check_inside(Path(_outer(asset.resolvedPath)))
            else:
                omissions.add("a value clip is missing, and its values are left out", asset.path)


def used_files(stage: Any) -> list[str]:
    return sorted({_outer(layer.realPath) for layer in stage.GetUsedLayers(False) if layer.realPath})


def _outer(name: str) -> str:
    return Ar.SplitPackageRelativePathOuter(name)[0]


def _open_dependencies(layer: Any, variables: dict[str, Any], opened: dict[str, Any]) -> Iterator[Any]:
    """Yields the layers that this one names and that were not open yet. Composition reports those that are missing."""
    _check_other_layers(layer, variables)
    for written in filter(None, layer.GetCompositionAssetDependencies()):
        name, found = _resolved(layer, written, variables)
        is_respelled = not found
        if is_respelled:
            found = str(find_exported_file(Path(_outer(layer.realPath)).parent, name))
            if not (is_utf8(found) and Path(found).is_file()):
                continue
        is_materialx = found.lower().rstrip("]").endswith(".mtlx")
        if found not in opened:
            with located(name):
                check_file(Path(_outer(found)))
                opened[found] = _materialx_layer(found) if is_materialx else _open_layer(found)
            yield opened[found]
        if is_materialx or is_respelled:
            _redirect(layer, written, opened[found].identifier)


def _check_other_layers(layer: Any, variables: dict[str, Any]) -> None:
    """Checks each layer that is named in any way, such as a value clip or its manifest."""
    if not layer.anonymous:
        with library_errors():
            _, references, _ = UsdUtils.ExtractExternalReferences(layer.identifier)
        for name, found in (_resolved(layer, written, variables) for written in filter(None, references)):
            if found and Sdf.FileFormat.FindByExtension(found):
                with located(name):
                    check_file(Path(_outer(found)))


def _resolved(layer: Any, written: str, variables: dict[str, Any]) -> tuple[str, str]:
    """Returns the name that is meant, and the file that usd-core would open for it, or ""."""
    if Sdf.VariableExpression.IsExpression(written):
        written = str(Sdf.VariableExpression(written).Evaluate(variables).value)
    name = Sdf.Layer.SplitIdentifier(written)[0]
    return name, str(Ar.GetResolver().Resolve(Sdf.ComputeAssetPathRelativeToLayer(layer, name)))


def _redirect(layer: Any, written: str, identifier: str) -> None:
    """Changes the layer in memory alone."""
    layer.SetPermissionToEdit(True)
    with library_errors():
        layer.UpdateCompositionAssetDependency(written, identifier)


def _materialx_layer(name: str) -> Any:
    from pathtracer.formats.usd.stage.networks import mtlx_layer

    return mtlx_layer(Path(name))


def _open_layer(name: str) -> Any:
    if not Sdf.FileFormat.FindByExtension(name):
        raise InputError("is not a USD layer; convert it to USD")
    if not (size := Path(_outer(name)).stat().st_size):
        raise InputError("is empty")
    with library_errors(), memory_for_reading(size):
        layer = Sdf.Layer.Find(name) or _text_layer(name) or Sdf.Layer.FindOrOpen(name)
    if not layer:
        raise InputError("is not valid USD: it is cut off, or of another format")
    return layer


def _text_layer(name: str) -> Any:
    """Reads text that starts with a byte-order mark, which usd-core refuses. It returns None for any other file."""
    with Path(_outer(name)).open("rb") as file:
        if file.read(2) not in _BYTE_ORDER_MARKS:
            return None
    from pathtracer.formats.reading import utf8_text

    layer = Sdf.Layer.New(Sdf.FileFormat.FindById("usda"), name)
    layer.ImportFromString(utf8_text(Path(name).read_bytes()))
    return layer
