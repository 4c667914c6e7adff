"""Builds a kernel's expressions and variables from Python code that runs while the kernel is compiled."""

from typing import Any, TypeVar

from pathtracer.backend import core, impl

Expression: Any = impl.Expr
_Function = TypeVar("_Function")


def builds_code(function: _Function) -> _Function:
    """Marks a Python function that a kernel calls while it is compiled. Taichi warns of any other."""
    vars(function)["_is_taichi_function"] = False  # it looks only for the name
    return function


def element(container: Any, index: Any) -> Any:
    """`container[index]` as a kernel expression, for Python code that runs while a kernel is compiled."""
    return impl.subscript(None, container, index)


def variable(value: Any) -> Any:
    """A new kernel variable that holds the value of an expression, likewise."""
    return impl.expr_init(value)


def assign(target: Any, value: Any) -> None:
    """`target = value`, likewise."""
    if type(target) is Expression:
        builder = impl.get_runtime().compiling_callable.ast_builder()
        builder.expr_assign(target.ptr, Expression(value).ptr, core.DebugInfo(""))
    else:
        target._assign(value)


def local_array(dtype: Any, size: int) -> Any:
    """A new array of one thread, not set, likewise.

    Taichi's own local vectors are set element by element, which takes seconds to compile for a long one. But a
    variable takes the type of what is first assigned to it, even in another kernel, which is never compiled.
    The size is no part of the kernel's key in Taichi's cache, so the kernel's code must show it in some other way.
    """
    array, nowhere = impl.expr_init(None), core.DebugInfo("")

    def give_type(kernel: Any) -> None:
        builder = kernel.ast_builder()
        builder.expr_assign(array.ptr, builder.expr_alloca_shared_array([size], dtype, nowhere), nowhere)

    impl.get_runtime().prog.create_kernel(give_type, "give_type", core.AutodiffMode.NONE)
    return array
