"""Turns Taichi's LLVM IR of a kernel into object code for this processor.

The IR is linked with a small module of ours, which has the entry point and stands in for Taichi's runtime. The only
edit is to the alignment of local arrays. Multiplications and additions are not fused, so that the bits are those
of Taichi's own compiler.
"""

import re
from typing import Any

import llvmlite.binding as llvm

from pathtracer.compute.native import target

_TEMPORARY_WORDS = 32  # Taichi passes values from one task of a kernel to the next in this space.
_TYPES = {"f32": "float", "f64": "double", "i32": "i32", "u32": "i32", "i64": "i64", "u64": "i64"}
_LIBM_FUNCTIONS = ("acos", "asin", "atan2", "cos", "exp", "log", "pow", "sin", "tan", "tanh")

# Taichi's RuntimeContext begins with the arguments and the runtime. Our runtime is the counter's address, and then
# the temporaries. Each thread has its own copy of both, which LLVM then keeps in registers.
_RUNTIME = """
declare void @function_body(ptr, ptr, i32)

define ptr @RuntimeContext_get_runtime(ptr %context) {
  %field = getelementptr ptr, ptr %context, i32 1
  %runtime = load ptr, ptr %field
  ret ptr %runtime
}

define ptr @get_temporary_pointer(ptr %runtime, i64 %offset) {
  %first = getelementptr ptr, ptr %runtime, i32 1
  %address = getelementptr i8, ptr %first, i64 %offset
  ret ptr %address
}

define void @cpu_parallel_range_for(
  ptr %context, i32 %threads, i32 %begin, i32 %end, i32 %step, i32 %block, ptr %before, ptr %body, ptr %after, i64 %tls
) {
start:
  %runtime = call ptr @RuntimeContext_get_runtime(ptr %context)
  %counter = load ptr, ptr %runtime
  %length = sub i32 %end, %begin
  %count = sext i32 %length to i64
  %size = sext i32 %block to i64
  br label %claim
claim:
  %first = atomicrmw add ptr %counter, i64 %size monotonic
  %after_block = add i64 %first, %size
  %last = call i64 @llvm.smin.i64(i64 %after_block, i64 %count)
  %has_work = icmp slt i64 %first, %count
  br i1 %has_work, label %loop, label %done
loop:
  %rank = phi i64 [%first, %claim], [%next, %loop]
  %short = trunc i64 %rank to i32
  %index = add i32 %begin, %short
  call void @function_body(ptr %context, ptr null, i32 %index)
  %next = add i64 %rank, 1
  %goes_on = icmp slt i64 %next, %last
  br i1 %goes_on, label %loop, label %claim, !llvm.loop !0
done:
  ret void
}

!0 = distinct !{!0, !1, !2}
!1 = !{!"llvm.loop.unroll.disable"}
!2 = !{!"llvm.loop.vectorize.enable", i1 false}
"""
_ENTRY = """
define void @{symbol}(ptr %given, ptr %counter) {{
  %arguments = alloca [{size} x i8], align 8
  %runtime = alloca [{words} x i64]
  %context = alloca [4 x ptr]
  call void @llvm.memcpy.p0.p0.i64(ptr %arguments, ptr %given, i64 {size}, i1 false)
  store ptr %counter, ptr %runtime
  store ptr %arguments, ptr %context
  %field = getelementptr ptr, ptr %context, i32 1
  store ptr %runtime, ptr %field
  {calls}
  ret void
}}
"""


def optimised(tasks: list[str], symbol: str, argument_bytes: int) -> Any:
    """Links and optimises the IR of a kernel's tasks: an optional one that finds the loop's bounds, and the loop."""
    module, *others = (llvm.parse_assembly(_aligned(task)) for task in tasks)
    for other in others:
        module.link_in(other)
    names = sorted(function.name for function in module.functions if "_kernel_" in function.name)
    if [name.rpartition("_")[2] for name in names] not in (["for"], ["serial", "for"]):
        raise NotImplementedError(f"a kernel should be one parallel loop, and has the tasks {names}")
    module.get_function("function_body").linkage = llvm.Linkage.external
    calls = "\n".join(f"call void @{name}(ptr %context)" for name in names)
    ours = [
        _ENTRY.format(symbol=symbol, size=argument_bytes, words=1 + _TEMPORARY_WORDS, calls=calls),
        *(f"declare void @{name}(ptr)" for name in names),
        *(_maths(function.name) for function in module.functions if function.is_declaration),
    ]
    machine = target.machine()
    runtime = llvm.parse_assembly("\n".join([_RUNTIME, *ours]))
    for part in module, runtime:
        part.triple, part.data_layout = machine.triple, str(machine.target_data)
    module.link_in(runtime)
    _optimise(module, symbol, machine)
    return module


def standing_alone(code: str, name: str, symbol: str) -> bytes:
    """Compiles one function of numba's IR under the name `symbol`. It may call neither numba nor Python."""
    module = llvm.parse_assembly(code)
    module.get_function(name).name = symbol
    for value in module.global_variables:
        if not value.is_declaration:
            value.linkage = llvm.Linkage.internal
    _optimise(module, symbol, target.machine())
    needed = [each.name for each in (*module.functions, *module.global_variables) if each.is_declaration]
    if foreign := [name for name in needed if not name.startswith("llvm.")]:
        raise NotImplementedError(f"a loop may not raise or allocate, and this one needs {foreign}")
    return object_code(module)


def _aligned(task: str) -> str:
    """Starts each local array on a cache line, so that no vector load straddles two."""
    return re.sub(r"(alloca \[\d\d+ x \w+\]), align 4", r"\1, align 64", task)


def object_code(module: Any) -> bytes:
    return target.machine().emit_object(module)


def _optimise(module: Any, symbol: str, machine: Any) -> None:
    """Inlines everything first, or the loop's body would be optimised twice: alone, and again in its caller."""
    for function in module.functions:
        if not function.is_declaration and function.name != symbol:
            function.linkage = llvm.Linkage.internal
            function.add_function_attribute("alwaysinline")
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.slp_vectorization = True
    builder = llvm.create_pass_builder(machine, tuning)
    inlining = llvm.create_new_module_pass_manager()
    inlining.add_always_inliner_pass()
    inlining.run(module, builder)
    builder.getModulePassManager().run(module, builder)


def _maths(name: str) -> str:
    """Returns IR that defines a function of Taichi's runtime, such as `exp_f32`, unless it is defined already."""
    if name.startswith("llvm.") or f"@{name}(" in _RUNTIME:
        return ""
    operation, _, suffix = name.rpartition("_")
    kind = _TYPES.get(suffix, "")
    parameters = f"{kind} %a, {kind} %b" if operation in ("min", "max", "pow", "atan2") else f"{kind} %a"
    declaration = ""
    if re.fullmatch(r"(min|max)_[iu]\d+", name):
        call = f"llvm.{'s' if suffix[0] == 'i' else 'u'}{operation}.{kind}({parameters})"
    elif kind and operation == "abs":
        call = (
            f"llvm.fabs.{suffix}({parameters})"
            if suffix[0] == "f"
            else f"llvm.abs.{kind}({parameters}, i1 0)"
        )
    elif suffix in ("f32", "f64") and operation in _LIBM_FUNCTIONS:
        call = f"{operation}{'f' * (suffix == 'f32')}({parameters})"
        declaration = f"declare {kind} @{call} nounwind willreturn memory(none)"
    else:
        raise NotImplementedError(f"it calls {name} of Taichi's runtime")
    return f"{declaration}\ndefine {kind} @{name}({parameters}) {{ %r = call {kind} @{call} ret {kind} %r }}"
