"""Times Triton's fp16 matrix product and NumPy's (OpenBLAS) sgemm. Prints both in ms."""

import timeit

import numpy as np

from anygpu.triton import Array, activate, synchronize
from conformance.programs.triton_kernels import matmul

SIDE = 1024


def main() -> None:
    activate()
    a, b = np.random.default_rng(1).standard_normal((2, SIDE, SIDE)).astype(np.float16)
    wide_a, wide_b = a.astype(np.float32), b.astype(np.float32)
    left, right, product = Array.from_numpy(a), Array.from_numpy(b), Array(a.shape, np.float16)

    def launch() -> None:
        matmul[SIDE // 128, SIDE // 128](left, right, product, SIDE, SIDE, SIDE, 128, 128, 32)
        synchronize()

    launch()
    np.testing.assert_allclose(product.numpy(), wide_a @ wide_b, rtol=2e-3, atol=2e-2)
    print(*(1000 * min(timeit.repeat(work, number=1, repeat=5)) for work in (launch, lambda: wide_a @ wide_b)))


if __name__ == "__main__":
    main()
