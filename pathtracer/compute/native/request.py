"""What a compiler is asked for: a kernel with its constants, and the key that its object code is kept under."""

import functools
import hashlib
import importlib.util
import io
import linecache
import marshal
import pickle
import sys
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

import llvmlite

from pathtracer.compute.lazy_taichi import as_func
from pathtracer.compute.native import target

_PACKAGE = Path(__file__).parents[2]
# No kernel is made from these packages, so a change to them leaves the cache valid.
_WITHOUT_KERNELS = {
    "batches", "cli", "cluster", "conformance", "convergence", "datasets", "formats", "migration", "rendering",
    "placement", "selftest", "testing",
}  # fmt: skip


class Request(NamedTuple):
    """One variant of a kernel. `arguments` holds each constant, and for every other parameter a sample of its type."""

    module: str
    name: str
    arguments: tuple[Any, ...]
    argument_bytes: int

    def bsdf_features(self) -> list[Any]:
        return [value.bsdf for value in self.arguments if hasattr(value, "bsdf")]

    def key(self) -> str:
        """Hashes the request. The `repr` of each constant must therefore show its whole value."""
        return hashlib.sha256(repr([toolchain(), *self]).encode()).hexdigest()[:40]


def symbol_of(key: str) -> str:
    return f"pathtracer_{key}"


@functools.cache
def toolchain() -> str:
    """Identifies what decides the object code besides the request: our source, the compilers and the processor."""
    source = hashlib.sha256()
    for part in sorted(_PACKAGE.iterdir()):
        for path in () if part.name in _WITHOUT_KERNELS else sorted(part.rglob("*.py")) or [part]:
            if path.suffix == ".py":
                source.update(path.name.encode() + path.read_bytes())
    versions = installed_versions("taichi"), llvmlite.__version__
    return repr([source.hexdigest(), versions, sys.platform, target.processor()])


def installed_versions(package: str) -> tuple[str, ...]:
    """Reads the versions from folder names, since importing the package or `importlib.metadata` is slow."""
    found: Any = importlib.util.find_spec(package)
    return tuple(sorted(path.name for path in Path(found.origin).parents[1].glob(f"{package}-*-info")))


def pickled(request: Request) -> bytes:
    """A user's BSDF travels by value and with its source text, since the compiler may be unable to import it."""
    custom = [kind for bsdf in request.bsdf_features() for kind in bsdf.custom_models]
    if not custom:
        return pickle.dumps((request, {}))
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            # cloudpickle may drop the name of the code's file, by which Taichi finds the source.
            if isinstance(value, CodeType):
                return marshal.loads, (marshal.dumps(value),)
            if getattr(value, "__dict__", {}).keys() >= {"_is_taichi_function", "__wrapped__"}:
                is_ours = value.__module__.partition(".")[0] in ("pathtracer", "taichi")
                return super().reducer_override(value) if is_ours else (_as_func, (value.__wrapped__,))
            return super().reducer_override(value)

    modules = {
        sys.modules.get(base.__module__)
        for kind in custom
        for base in kind.__mro__
        if hasattr(base, "evaluate")
    }
    by_value = [m for m in modules if m and m.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    sources = {
        name: (entry[0], None, *entry[2:]) for name, entry in list(linecache.cache.items()) if len(entry) == 4
    }
    try:
        for module in by_value:
            cloudpickle.register_pickle_by_value(module)
        Pickler(file := io.BytesIO()).dump((request, sources))
    finally:
        for module in by_value:
            cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue()


def _as_func(function: Any) -> Any:
    """Gives pickle a real function to name, because `as_func` may still be a stand-in."""
    return as_func(function)
