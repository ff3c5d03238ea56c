"""Triton kernels. Triton reads annotations as its own types, so only compile-time arguments have them."""

# mypy: ignore-errors

import triton
import triton.language as tl


@triton.jit
def add(x, y, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    tl.store(out + at, tl.load(x + at, inside) + tl.load(y + at, inside), inside)


@triton.jit
def softmax(x, out, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    row = tl.load(x + at, inside, other=-float("inf")).to(tl.float32)
    weights = tl.exp(row - tl.max(row))
    tl.store(out + at, weights / tl.sum(weights), inside)


@triton.jit
def layer_norm(x, gain, bias, out, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    row = tl.load(x + at, inside, other=0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row) / width, 0)
    scale = tl.rsqrt(tl.sum(centred * centred) / width + 1e-5)
    tl.store(out + at, centred * scale * tl.load(gain + columns, inside) + tl.load(bias + columns, inside), inside)


@triton.jit
def matmul(a, b, out, m, n, k, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr):
    rows = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None]
    columns = (tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(0, k, DEPTH):
        inner = first + tl.arange(0, DEPTH)
        left = tl.load(a + rows * k + inner[None, :], (rows < m) & (inner[None, :] < k), other=0)
        right = tl.load(b + inner[:, None] * n + columns, (inner[:, None] < k) & (columns < n), other=0)
        # On gfx942 Triton would otherwise keep only ten bits of each single's fraction.
        sums = tl.dot(left, right, sums, input_precision="ieee")
    tl.store(out + rows * n + columns, sums, (rows < m) & (columns < n))


@triton.jit
def attention(q, k, v, out, length, scale, CAUSAL: tl.constexpr, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    """One block of queries of one head, with the softmax kept up to date as blocks of keys go by."""
    head = tl.program_id(1) * length * WIDTH + tl.arange(0, WIDTH)[None, :]
    rows = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))[:, None]
    queries = tl.load(q + head + rows * WIDTH, rows < length, other=0)
    peak = tl.full((BLOCK,), -float("inf"), tl.float32)
    total = tl.zeros((BLOCK,), tl.float32)
    sums = tl.zeros((BLOCK, WIDTH), tl.float32)
    for first in range(0, length, BLOCK):
        others = first + tl.arange(0, BLOCK)
        at, inside = head + others[:, None] * WIDTH, others[:, None] < length
        visible = others[None, :] <= (tl.minimum(rows, length - 1) if CAUSAL else length - 1)
        scores = tl.dot(queries, tl.trans(tl.load(k + at, inside, other=0))) * scale
        scores = tl.where(visible, scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        sums = tl.dot(weights.to(tl.float16), tl.load(v + at, inside, other=0), sums * decay[:, None])
        peak, total = new_peak, total * decay + tl.sum(weights, 1)
    tl.store(out + head + rows * WIDTH, sums / total[:, None], rows < length)


@triton.autotune([triton.Config({"BLOCK": block}) for block in (128, 512)], key=["count"], reset_to_zero=["total"])
@triton.jit
def tuned_sum(x, total, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(total, tl.sum(tl.load(x + at, at < count, other=0)))
