"""Runs kernels on the CPU as native code.

Taichi turns a kernel into LLVM IR, in a child process. A current LLVM, from llvmlite, compiles that for this
processor. The object code is kept on disk, and is called through ctypes from threads of our own.
"""
