"""The only module that imports Taichi, and all that relies on more than its public interface.

`lazy_taichi` imports it when it is first needed.
Most of it builds a kernel's expressions and variables from Python code that runs while the kernel is compiled.
`tests/compute/test_taichi_internals.py` fails when what this relies on has changed.
"""

import functools
import inspect
import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

os.environ.setdefault("TI_SKIP_VERSION_CHECK", "ON")  # Otherwise `ti.init` contacts a server.
os.environ.setdefault("ENABLE_TAICHI_HEADER_PRINT", "0")
if "HOME" not in os.environ:  # Taichi aborts if neither variable is set.
    os.environ.setdefault("XDG_CACHE_HOME", os.devnull)

# A docstring of Taichi's draws a warning wherever the installer has not compiled it.
with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
    import taichi as ti
from taichi._lib import core
from taichi.lang import impl, kernel_impl
from taichi.lang.ast.ast_transformer_utils import ASTTransformerContext

# Each `@ti.func` asks for the module of an import frame. Without this, `inspect` searches all modules every time.
inspect.modulesbyfile.setdefault("<frozen importlib._bootstrap>", "importlib._bootstrap")

Expression: Any = impl.Expr
runtime: Any = impl.get_runtime  # The runtime's `prog` is None until Taichi is initialised.
config: Any = impl.current_cfg
OPTIONS = {
    "enable_fallback": False,
    "make_cpu_multithreading_loop": False,  # Work is handed out in small blocks, and not in equal parts.
    "advanced_optimization": False,  # It takes minutes on a path tracer, and gains nothing.
    "fast_math": False,
    "unrolling_limit": 0,  # This silences the warnings about long static loops.
}
_STOP = "subgroupBarrier"  # Taichi's runtime for the CPU has no such function.


def _brief_position(context: Any, node: Any, in_full: Any = ASTTransformerContext.get_pos_info) -> str:
    """Replaces the error message that Taichi typesets in advance for every expression that it parses.

    That takes a third of the time to start, and there is no setting for it. Other programs' kernels keep theirs.
    """
    if not str(context.func.func.__module__).startswith("pathtracer."):
        return in_full(context, node)
    return f'File "{context.file}", line {node.lineno + context.lineno_offset}:\n{context.src[node.lineno - 1]}\n'


ASTTransformerContext.get_pos_info = _brief_position


def taichi_cache_folder() -> Path:
    return Path(os.environ.get("TI_OFFLINE_CACHE_FILE_PATH") or core.get_repo_dir() + "ticache")


def is_arch_supported(arch: Any) -> bool:
    return bool(ti.lang.misc.is_arch_supported(arch))


def llvm_ir(function: Callable[..., Any], arguments: Sequence[Any]) -> list[str]:
    """Returns the unoptimised IR of each task of a kernel. It takes over this process's Taichi and working folder.

    Taichi writes out each task before it optimises them all, which takes longest. A last task that cannot be compiled
    is added to stop it in between.
    """
    transform_tree = kernel_impl.transform_tree

    def with_stop(tree: Any, context: Any) -> Any:
        result = transform_tree(tree, context)
        if context.is_kernel:
            with runtime().src_info_guard(""):
                impl.call_internal(_STOP, with_runtime_context=False)
        return result

    if runtime().prog is None:
        ti.init(
            ti.cpu,
            print_kernel_llvm_ir=True,
            offline_cache=False,
            num_compile_threads=0,
            cfg_optimization=False,
            **OPTIONS,
        )
    kernel = ti.kernel(function)
    kernel_impl.transform_tree = with_stop
    try:
        kernel(*arguments)
    except RuntimeError as error:
        if _STOP not in str(error):
            raise
        return [path.read_text() for path in sorted(Path().glob("*.ll"))]
    finally:
        kernel_impl.transform_tree = transform_tree
        for path in Path().glob("*.ll"):
            path.unlink()
    raise NotImplementedError("Taichi did not stop before it optimised the kernel")


class VectorReference(Expression):
    """A reference to a vector whose components are not contiguous in memory."""

    def __init__(self, components: Sequence[Any]) -> None:
        super().__init__(components)
        self._components = components
        for name, component in zip("xyzw", components, strict=False):
            setattr(self, name, component)

    def _assign(self, value: Any) -> None:
        copy = variable(value)
        for index, component in enumerate(self._components):
            assign(component, element(copy, index))

    def _augassign(self, value: Any, operator: str) -> None:
        self._assign({"Add": self.__add__, "Mult": self.__mul__}[operator](value))


@functools.cache
def as_func(function: Callable[..., Any]) -> Any:
    """Returns the function as a `ti.func`, whether or not it is one already."""
    return function if hasattr(function, "_is_taichi_function") else ti.func(function)


def element(container: Any, index: Any) -> Any:
    """Builds the kernel expression `container[index]`."""
    return impl.subscript(None, container, index)


def variable(value: Any) -> Any:
    """Declares a kernel variable that holds the value of an expression."""
    return impl.expr_init(value)


def assign(target: Any, value: Any) -> None:
    """Adds the statement `target = value` to the kernel."""
    if type(target) is Expression:
        builder = runtime().compiling_callable.ast_builder()
        builder.expr_assign(target.ptr, Expression(value).ptr, core.DebugInfo(""))
    else:
        target._assign(value)


def local_array(dtype: Any, size: int) -> Any:
    """Declares an uninitialised array that is local to a thread.

    Taichi's own local vectors are set element by element, which takes seconds to compile for a long one. But a
    variable takes the type of what is first assigned to it, even in another kernel, which is never compiled. The size
    is no part of the kernel's key in Taichi's cache, so the kernel's code must show it in some other way.
    """
    array = impl.expr_init(None)
    nowhere = core.DebugInfo("")

    def give_type(kernel: Any) -> None:
        builder = kernel.ast_builder()
        builder.expr_assign(array.ptr, builder.expr_alloca_shared_array([size], dtype, nowhere), nowhere)

    runtime().prog.create_kernel(give_type, "give_type", core.AutodiffMode.NONE)
    return array
