"""This processor as LLVM sees it, and the loading of object code."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm

# An entry point takes the kernel's arguments as a C struct, and the counter from which the threads claim their work.
Entry = Callable[[bytes, Any], None]


@functools.cache
def processor() -> tuple[str, str]:
    """Returns the processor's name and features. It asks for 512-bit vectors even where LLVM would prefer 256."""
    features = llvm.get_host_cpu_features()
    return llvm.get_host_cpu_name(), features.flatten() + ",-prefer-256-bit" * features.get("avx512f", False)


def machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = processor()
    return llvm.Target.from_default_triple().create_target_machine(name, features, opt=3, jit=True)


@functools.cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine())


def load(code: bytes, symbol: str) -> Entry:
    """Loads object code for the rest of the process's life, and returns its entry point."""
    engine = _engine()
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_void_p)(engine.get_function_address(symbol))
