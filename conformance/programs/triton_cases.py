"""Triton kernels against NumPy, which computes in float64."""

from functools import partial
from typing import Any

import numpy as np
import triton
from numpy.typing import DTypeLike, NDArray

from anygpu.triton import Array, activate

from . import triton_kernels as kernels
from .cases import run


def normal(dtype: DTypeLike, *shape: int) -> NDArray[Any]:
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def expect(got: Array, want: NDArray[Any]) -> None:
    values = got.numpy()
    tolerance = 3e-3 if values.dtype == np.float16 else 2e-5
    np.testing.assert_allclose(values, want, rtol=tolerance, atol=tolerance * np.abs(want).mean())


def softmax_of(scores: NDArray[Any]) -> Any:
    weights = np.exp(scores.astype(np.float64) - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def add(dtype: DTypeLike, count: int) -> None:
    x, y = (100 * normal(np.float32, 2, count)).astype(dtype)
    out = Array(x.shape, dtype)
    kernels.add[(triton.cdiv(count, 1024),)](Array.from_numpy(x), Array.from_numpy(y), out, count, 1024)
    np.testing.assert_array_equal(out.numpy(), x + y)


def softmax(dtype: DTypeLike, width: int) -> None:
    x, out = normal(dtype, 37, width), Array((37, width), dtype)
    kernels.softmax[(37,)](Array.from_numpy(x), out, width, triton.next_power_of_2(width))
    expect(out, softmax_of(x))


def layer_norm(dtype: DTypeLike, width: int) -> None:
    x, (gain, bias), out = normal(dtype, 29, width), normal(dtype, 2, width), Array((29, width), dtype)
    kernels.layer_norm[(29,)](*map(Array.from_numpy, (x, gain, bias)), out, width, triton.next_power_of_2(width))
    wide = x.astype(np.float64)
    expect(out, (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-5) * gain + bias)


def matmul(dtype: DTypeLike, m: int, n: int, k: int, tile: int) -> None:
    a, b, out = normal(dtype, m, k), normal(dtype, k, n), Array((m, n), dtype)
    grid = triton.cdiv(m, tile), triton.cdiv(n, tile)
    kernels.matmul[grid](Array.from_numpy(a), Array.from_numpy(b), out, m, n, k, tile, tile, 32)
    expect(out, a.astype(np.float64) @ b)


def attention(length: int, causal: bool) -> None:
    q, k, v = normal(np.float16, 3, 2, length, 64)
    out = Array(q.shape, np.float16)
    grid = triton.cdiv(length, 64), 2
    kernels.attention[grid](*map(Array.from_numpy, (q, k, v)), out, length, 1 / 8, causal, 64, 64)
    scores = q.astype(np.float64) @ k.transpose(0, 2, 1) / 8
    expect(out, softmax_of(np.where(np.tri(length, dtype=bool) | (not causal), scores, -np.inf)) @ v)


def autotuned_sum() -> None:
    x, total = np.arange(5000, dtype=np.int32), Array((1,), np.int32)
    kernels.tuned_sum[lambda meta: (triton.cdiv(x.size, meta["BLOCK"]),)](Array.from_numpy(x), total, x.size)
    np.testing.assert_array_equal(total.numpy(), [x.sum()])


if __name__ == "__main__":
    activate()
    run(
        {
            "add_f32": partial(add, np.float32, 98_765),
            "add_f16": partial(add, np.float16, 4096),
            "add_i8": partial(add, np.int8, 3001),
            "softmax_f32": partial(softmax, np.float32, 781),
            "softmax_f16": partial(softmax, np.float16, 2048),
            "layer_norm_f32": partial(layer_norm, np.float32, 1000),
            "layer_norm_f16": partial(layer_norm, np.float16, 768),
            "matmul_f16": partial(matmul, np.float16, 256, 384, 160, 128),
            "matmul_f16_ragged": partial(matmul, np.float16, 100, 75, 53, 64),
            "matmul_f16_small_tiles": partial(matmul, np.float16, 48, 32, 64, 16),
            "matmul_f32": partial(matmul, np.float32, 64, 96, 80, 32),
            "attention": partial(attention, 192, False),
            "attention_causal_ragged": partial(attention, 150, True),
            "autotuned_sum": autotuned_sum,
        }
    )
