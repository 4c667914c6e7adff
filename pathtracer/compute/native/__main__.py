"""A compiler process. It answers each request on its standard input with object code, or with why there is none.

It is a separate process because Taichi writes its IR into the working folder, and so that kernels compile side by
side.
"""

import gc
import importlib
import linecache
import os
import pickle
import traceback
from collections.abc import Callable
from typing import Any

from pathtracer.compute.code_hash import hash_of_classes
from pathtracer.compute.lazy_taichi import load_taichi, with_real_annotations
from pathtracer.compute.native import lowering, target
from pathtracer.compute.native.loops import Loop
from pathtracer.compute.native.request import Request, symbol_of, toolchain


def compiled(request: Request, symbol: str) -> bytes:
    kernel = getattr(importlib.import_module(request.module), request.name)
    if isinstance(kernel, Loop):
        code = kernel.object_code(request)
    else:
        code = _of_kernel(kernel.function, request, symbol)
    # LLVM ends a process that lacks one of the code's symbols. Loading the code here first spares the user's process.
    target.load(code, symbol)
    return code


def _of_kernel(function: Callable[..., Any], request: Request, symbol: str) -> bytes:
    for bsdf in request.bsdf_features():
        if bsdf.custom_models and hash_of_classes(bsdf.custom_models) != bsdf.code_hash:
            raise NotImplementedError(
                "a BSDF uses a value of another module that was changed after its import"
            )
    tasks = load_taichi().llvm_ir(with_real_annotations(function), request.arguments)
    return lowering.object_code(lowering.optimised(tasks, symbol, request.argument_bytes))


def main() -> None:
    gc.disable()  # Compiling makes many objects and little garbage.
    with os.fdopen(os.dup(0), "rb") as requests, os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # Taichi prints to the standard output.
        while requests.peek(1):
            their_toolchain, key, message = pickle.load(requests)
            try:
                request, sources = pickle.loads(message)
                linecache.cache.update(sources)
                if their_toolchain != toolchain():
                    raise NotImplementedError("pathtracer's files have changed since this program started")
                answer: bytes | str = compiled(request, symbol_of(key))
            except Exception as error:
                answer = traceback.format_exception_only(error)[-1].strip()
            pickle.dump(answer, answers)
            answers.flush()
            gc.collect()
    os._exit(0)  # Taichi takes long to shut down, and has nothing to save.


if __name__ == "__main__":
    main()
