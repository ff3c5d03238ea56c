"""Source that AMD's run-time compiler builds for whichever GPU anygpu reports, against NumPy."""

import ctypes
import sys
from ctypes import CDLL, byref, c_char_p, c_size_t, c_void_p
from functools import partial
from pathlib import Path

import numpy as np

from .cases import run

#: Holds AMD's own runtime too, in whose place `anygpu run` must put itself.
LIBRARIES = Path(sys.prefix, "rocm", "lib")
ROWS, WIDTH = 7, 256
SOURCE = b"""
extern "C" __global__ void sum_of_exponentials(float* rows) {
  __shared__ float total;
  float* row = rows + blockIdx.x * blockDim.x;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  float sum = expf(row[threadIdx.x]);
  for (int distance = warpSize / 2; distance; distance /= 2) sum += __shfl_down(sum, distance);
  if (threadIdx.x % warpSize == 0) atomicAdd(&total, sum);
  __syncthreads();
  if (threadIdx.x == 0) row[0] = total;
}
"""


def call(library: CDLL, function: str, *arguments: object) -> None:
    status = getattr(library, function)(*arguments)
    assert status == 0, f"{function} gave {status}"


def compile_and_run(compiler_name: str) -> None:
    runtime, compiler = (CDLL(str(LIBRARIES / name)) for name in ("libamdhip64.so.6", compiler_name))
    program, size = c_void_p(), c_size_t()
    call(compiler, "hiprtcCreateProgram", byref(program), SOURCE, b"sum.hip", 0, None, None)
    # No option names a target, so the compiler asks the runtime.
    call(compiler, "hiprtcCompileProgram", program, 1, byref(c_char_p(b"-O3")))
    call(compiler, "hiprtcGetCodeSize", program, byref(size))
    code = ctypes.create_string_buffer(size.value)
    call(compiler, "hiprtcGetCode", program, code)

    module, kernel, rows = c_void_p(), c_void_p(), c_void_p()
    call(runtime, "hipModuleLoadData", byref(module), code)
    call(runtime, "hipModuleGetFunction", byref(kernel), module, b"sum_of_exponentials")
    values = np.random.default_rng(1).standard_normal((ROWS, WIDTH), np.float32)
    want = np.exp(values.astype(np.float64)).sum(1)
    host, length = c_void_p(values.ctypes.data), c_size_t(values.nbytes)
    call(runtime, "hipMalloc", byref(rows), length)
    call(runtime, "hipMemcpyHtoD", rows, host, length)
    arguments = byref(ctypes.pointer(rows))
    call(runtime, "hipModuleLaunchKernel", kernel, ROWS, 1, 1, WIDTH, 1, 1, 0, None, arguments, None)
    call(runtime, "hipMemcpyDtoH", host, rows, length)
    np.testing.assert_allclose(values[:, 0], want, rtol=1e-5)


if __name__ == "__main__":
    run(
        {
            "called_directly": partial(compile_and_run, "libhiprtc.so.6"),
            "called_through_the_runtime": partial(compile_and_run, "libamdhip64.so.6"),
        }
    )
