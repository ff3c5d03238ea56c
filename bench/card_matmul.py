"""Times a 4096³ fp16 matrix product on an NVIDIA card, and prints the median microseconds.

build FOLDER   compiles Triton's kernel for the AMD targets; it needs Triton, and no card
run FILE       runs one of those, under `anygpu run --backend cuda`; it needs NumPy
cublas         runs cuBLAS's, through PyTorch
"""

import ctypes
import json
import statistics
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

SIDE = 4096
TILE = {"ROWS": 128, "COLUMNS": 128, "DEPTH": 32}
WAVE_SIZES = {"gfx1100": 32, "gfx942": 64}
LAUNCHES, ROUNDS = 10, 11


def build(folder: str) -> None:
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from conformance.programs.triton_kernels import matmul

    signature = dict.fromkeys(["a", "b", "out"], "*fp16") | dict.fromkeys("mnk", "i32")
    # What Triton finds for itself when it is called with such arrays and sizes.
    size, array = [["tt.divisibility", 16]], [["tt.divisibility", 16], ["tt.pointer_range", 32]]
    facts = {(index,): size if kind == "i32" else array for index, kind in enumerate(signature.values())}
    source = ASTSource(matmul, signature | dict.fromkeys(TILE, "constexpr"), TILE, facts)
    for target, wave_size in WAVE_SIZES.items():
        kernel = triton.compile(source, target=GPUTarget("hip", target, wave_size))
        path = Path(folder) / f"matmul-{target}.hsaco"
        path.write_bytes(kernel.asm["hsaco"])
        launch = {"threads": kernel.metadata.num_warps * wave_size, "shared_bytes": kernel.metadata.shared}
        path.with_suffix(".json").write_text(json.dumps(launch))


def report(launch: Callable[[], object], wait: Callable[[], object]) -> None:
    def one_round() -> None:
        for _ in range(LAUNCHES):
            launch()
        wait()

    one_round()
    print(f"{1e6 * statistics.median(timeit.repeat(one_round, number=1, repeat=ROUNDS)) / LAUNCHES:.1f}")


def run(file: str) -> None:
    import numpy as np

    runtime = ctypes.CDLL("libamdhip64.so")

    def call(function: str, *arguments: object) -> None:
        if status := getattr(runtime, function)(*arguments):
            sys.exit(f"{function} gave {status}")

    module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    call("hipModuleLoad", ctypes.byref(module), file.encode())
    call("hipModuleGetFunction", ctypes.byref(kernel), module, b"matmul")
    matrices = np.random.default_rng(1).standard_normal((3, SIDE, SIDE), np.float32).astype(np.float16)
    size, pointers = ctypes.c_size_t(matrices[0].nbytes), [ctypes.c_void_p() for _ in matrices]
    for pointer, matrix in zip(pointers, matrices, strict=True):
        call("hipMalloc", ctypes.byref(pointer), size)
        call("hipMemcpyHtoD", pointer, ctypes.c_void_p(matrix.ctypes.data), size)
    # Triton adds two pointers to scratch memory, which this kernel does not use.
    values = [*pointers, *[ctypes.c_int(SIDE)] * 3, *[ctypes.c_void_p()] * 2]
    arguments = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    needs = json.loads(Path(file).with_suffix(".json").read_text())
    shape = [SIDE // TILE["ROWS"], SIDE // TILE["COLUMNS"], 1, needs["threads"], 1, 1, needs["shared_bytes"]]

    report(
        lambda: call("hipModuleLaunchKernel", kernel, *shape, None, arguments, None),
        lambda: call("hipDeviceSynchronize"),
    )
    a, b, product = matrices
    call("hipMemcpyDtoH", ctypes.c_void_p(product.ctypes.data), pointers[2], size)
    np.testing.assert_allclose(product, a.astype(np.float32) @ b.astype(np.float32), rtol=1e-3, atol=2e-3)


def cublas() -> None:
    import torch

    a, b, product = torch.randn((3, SIDE, SIDE), dtype=torch.float16, device="cuda")
    report(lambda: torch.matmul(a, b, out=product), torch.cuda.synchronize)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["build", folder]:
            build(folder)
        case ["run", file]:
            run(file)
        case ["cublas"]:
            cublas()
        case _:
            sys.exit(__doc__)
