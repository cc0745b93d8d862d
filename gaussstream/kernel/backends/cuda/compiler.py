"""Compiles a thread function with Numba, and retargets its LLVM IR to PTX. No CUDA toolkit is involved.

Division, square root and fma are exactly rounded on the GPU, and PTX's `.rn` forms are never contracted, so the
formulas give the bits that they give on a CPU.
"""

import re
from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from gaussstream.kernel.jit import kernel, set_name, subroutine

from .threads import GROUP_SIZE, MAX_SHARED_VALUES, THREADS_PER_BLOCK

MIN_COMPUTE_CAPABILITY = (7, 0)  # The two groups of a warp must be able to vote independently.
ENTRY_NAMES = {4: "run_float32", 8: "run_float64"}  # By item size.

_BYTES = types.CPointer(types.int8)
_THREAD_SIGNATURE = types.void(
    types.int64, types.int64, _BYTES, _BYTES, types.CPointer(types.int64), types.CPointer(types.float64)
)
_TRIPLE = "nvptx64-nvidia-cuda"
_RUNTIME = f"""
@shared = internal addrspace(3) global [{MAX_SHARED_VALUES} x double] undef, align 16
declare i32 @run_thread(ptr, ptr, i64, i64, ptr, ptr, ptr, ptr)

define i32 @gaussstream_collect_votes(i1 %vote) alwaysinline convergent {{
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %shift = and i32 %thread, {32 - GROUP_SIZE}
  %members = shl i32 {2**GROUP_SIZE - 1}, %shift
  %ballot = call i32 @llvm.nvvm.vote.ballot.sync(i32 %members, i1 %vote)
  %shifted = lshr i32 %ballot, %shift
  %votes = and i32 %shifted, {2**GROUP_SIZE - 1}
  ret i32 %votes
}}

define void @gaussstream_synchronize_block() alwaysinline convergent {{
  call void asm sideeffect "bar.sync 0;", "~{{memory}}"() convergent
  ret void
}}

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare i32 @llvm.nvvm.vote.ballot.sync(i32, i1)
"""
# The casts tell the compiler that both addresses are in global memory. Numba adds two output parameters.
_ENTRY = """
define ptx_kernel void @{name}(ptr byval([{argument_count} x i64]) align 8 "nvvm.grid_constant" %arguments) {{
  %thread32 = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %block32 = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %thread = zext i32 %thread32 to i64
  %block = zext i32 %block32 to i64
  %first_thread = mul nuw nsw i64 %block, {threads_per_block}
  %index = add nuw nsw i64 %first_thread, %thread
  %global_out = load ptr addrspace(1), ptr %arguments
  %out = addrspacecast ptr addrspace(1) %global_out to ptr
  %second_argument = getelementptr i64, ptr %arguments, i64 1
  %global_source = load ptr addrspace(1), ptr %second_argument
  %source = addrspacecast ptr addrspace(1) %global_source to ptr
  %others = getelementptr i64, ptr %arguments, i64 2
  %shared = addrspacecast ptr addrspace(3) @shared to ptr
  %result = alloca ptr
  %error = alloca ptr
  call i32 @run_thread(ptr %result, ptr %error, i64 %index,
                       i64 {item_size}, ptr %out, ptr %source, ptr %others, ptr %shared)
  ret void
}}
"""


def link_and_optimize(thread_ir: str, runtime_ir: str, machine: Any, entry_names: Collection[str]) -> Any:
    """A module that exports only these functions of `runtime_ir`, with everything inlined into them."""
    module, runtime = llvm.parse_assembly(thread_ir), llvm.parse_assembly(runtime_ir)
    for part in module, runtime:
        part.triple, part.data_layout = machine.triple, str(machine.target_data)
    for function in module.functions:
        if not function.is_declaration:
            function.add_function_attribute("alwaysinline")
    module.link_in(runtime)
    for symbol in [*module.functions, *module.global_variables]:
        if not symbol.is_declaration and symbol.name not in entry_names and not symbol.name.startswith("llvm."):
            symbol.linkage = "internal"  # This lets LLVM drop Numba's error handling and runtime.
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    builder.getModulePassManager().run(module, builder)
    return module


class DeviceKernel:
    """Every thread calls `run_thread(thread_index, item_size, out, source, arguments, shared)`.

    A launch passes `argument_count` 64-bit words: the addresses `out` and `source`, and then the `arguments`.
    """

    def __init__(self, name: str, run_thread: Callable[..., None], argument_count: int) -> None:
        self.name = name
        self.argument_count = argument_count
        self._run_thread = run_thread

    @cached_property
    def thread_ir(self) -> str:
        """LLVM IR that defines `run_thread`. It is a helper's, so it has not been optimised for this CPU."""
        helper: Any = subroutine(set_name("gaussstream thread")(self._run_thread))
        text: str = helper.compile_linked_ir(_THREAD_SIGNATURE)
        text = re.sub(r'(?m)^(define [^@]*)@"?[^(]*gaussstream_thread[^(]*', r"\1@run_thread", text)
        text = re.sub(r"(?m)^(attributes .*)noinline", r"\1nounwind", text)
        # The empty asm of `multiply_high` names a register class of the CPU.
        return re.sub(r'(?:tail )?call i64 asm "", "=r,0"\((i64 [^)]*)\).*', r"freeze \1", text)

    @cached_property
    def ptx(self) -> str:
        """It is the constant result of a CPU kernel, so that the kernels' disk cache stores it."""

        @intrinsic
        def embed_ptx(_: Any) -> Any:
            text = np.frombuffer(self._compile_ptx().encode(), np.uint8)
            result = numba.typeof(text)
            return result(), lambda context, b, signature, args: context.make_constant_array(b, result, text)

        @kernel
        @set_name(f"{self.name} ptx")
        def get_ptx() -> Any:
            return embed_ptx()

        return bytes(get_ptx()).decode()

    def _compile_ptx(self) -> str:
        entries = [
            _ENTRY.format(
                name=name, argument_count=self.argument_count, threads_per_block=THREADS_PER_BLOCK, item_size=item_size
            )
            for item_size, name in ENTRY_NAMES.items()
        ]
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        architecture = "sm_{}{}".format(*MIN_COMPUTE_CAPABILITY)
        machine = llvm.Target.from_triple(_TRIPLE).create_target_machine(architecture, "+ptx77", opt=3)
        module = link_and_optimize(self.thread_ir, _RUNTIME + "".join(entries), machine, ENTRY_NAMES.values())
        return f"// {self.name}\n{machine.emit_assembly(module)}"
