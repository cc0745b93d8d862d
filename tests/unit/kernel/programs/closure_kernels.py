"""Two kernels whose helpers are closures with the same name. KERNELS[i] returns i."""

from math import sin

from gaussstream.kernel.jit import inline, kernel, set_name, subroutine


@inline
def apply_ten_sines(x):
    return sin(sin(sin(sin(sin(sin(sin(sin(sin(sin(x))))))))))


def create_kernel(result):
    @subroutine
    def compute_result(x):
        # 100 calls of sin make this helper too large for LLVM to inline, so it needs a symbol.
        x = apply_ten_sines(apply_ten_sines(apply_ten_sines(apply_ten_sines(apply_ten_sines(x)))))
        x = apply_ten_sines(apply_ten_sines(apply_ten_sines(apply_ten_sines(apply_ten_sines(x)))))
        return result + 0 * x

    @kernel
    @set_name(f"return {result}")
    def return_result(x):
        return compute_result(x)

    return return_result


KERNELS = [create_kernel(0), create_kernel(1)]
