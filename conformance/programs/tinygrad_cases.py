"""tinygrad's operations against NumPy, and a small network that must learn."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike, NDArray
from tinygrad import Context, Device, Tensor, TinyJit, dtypes, nn

from .cases import run

Operation = Callable[..., Any]
Shape = tuple[int, ...]
CASES: dict[str, Callable[[], object]] = {}
MATRIX = (45, 67)


def compare(ours: Operation, reference: Operation, shapes: tuple[Shape, ...], dtype: DTypeLike) -> None:
    random = np.random.default_rng(1)
    integral = np.issubdtype(dtype, np.integer)
    inputs = [
        (random.integers(1, 120, shape) if integral else random.normal(size=shape)).astype(dtype) for shape in shapes
    ]
    got = ours(*map(Tensor, inputs)).numpy()
    want = reference(*(inputs if integral else (values.astype(np.float64) for values in inputs)))
    assert got.shape == np.shape(want), f"the shape is {got.shape}, not {np.shape(want)}"
    if got.dtype.kind == "f":
        tolerance = 4e-3 if dtype == np.float16 else 1e-12 if dtype == np.float64 else 1e-4
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * np.abs(want).mean())
    else:
        np.testing.assert_array_equal(got, want)


def case(
    name: str, ours: Operation, reference: Operation | None, *shapes: Shape, dtype: DTypeLike = np.float32
) -> None:
    """With no `reference`, the same expression serves for NumPy."""
    CASES[name] = partial(compare, ours, reference or ours, shapes or (MATRIX,), dtype)


def sigmoid(x: NDArray[Any]) -> Any:
    return 1 / (1 + np.exp(-x))


def softmax(x: NDArray[Any]) -> Any:
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def convolve(x: NDArray[Any], weights: NDArray[Any], stride: int = 1) -> Any:
    windows = sliding_window_view(x, (1, 1, *weights.shape[2:]))[:, :, ::stride, ::stride, 0, 0]
    return np.einsum("nchwij,ocij->nohw", windows, weights)


def gradient(loss: Operation, x: Tensor, *others: Tensor) -> Tensor:
    return loss(x, *others).gradient(x)[0]


UNARY: dict[str, Operation] = {
    "abs": np.abs, "neg": np.negative, "sign": np.sign, "floor": np.floor, "ceil": np.ceil, "trunc": np.trunc,
    "round": np.round, "exp": np.exp, "exp2": np.exp2, "sin": np.sin, "cos": np.cos, "atan": np.arctan,
    "tanh": np.tanh, "sinh": np.sinh, "erf": np.vectorize(math.erf), "reciprocal": np.reciprocal, "sigmoid": sigmoid,
    "relu": lambda x: np.maximum(x, 0), "silu": lambda x: x * sigmoid(x), "softplus": lambda x: np.logaddexp(x, 0),
    "softmax": softmax, "log_softmax": lambda x: np.log(softmax(x)), "tril": np.tril,
}  # fmt: skip
for method, function in UNARY.items():
    case(method, getattr(Tensor, method), function)
case("log", lambda x: x.abs().log(), lambda x: np.log(abs(x)))
case("sqrt", lambda x: x.abs().sqrt(), lambda x: np.sqrt(abs(x)))
case("power", lambda x, y: x.abs() ** y, lambda x, y: abs(x) ** y, MATRIX, MATRIX)
case("clip", lambda x: x.clip(-0.5, 1), None)
case("where", lambda x, y: (x < y).where(x, 2 * y), lambda x, y: np.where(x < y, x, 2 * y), MATRIX, (67,))
case("cast_to_int", lambda x: (x * 64).cast(dtypes.int32), lambda x: (x * 64).astype(np.int32))
case("cast_to_half", lambda x: x.half(), lambda x: x.astype(np.float16))
case("bitcast", lambda x: x.bitcast(dtypes.uint32), lambda x: x.astype(np.float32).view(np.uint32))

for real in (np.float16, np.float32, np.float64):
    kind = np.dtype(real).name
    case(f"arithmetic_{kind}", lambda x, y: x * y + x - y, None, MATRIX, (45, 1), dtype=real)
    case(f"division_{kind}", lambda x, y: x / (y * y + 1), None, MATRIX, MATRIX, dtype=real)
    case(f"sum_{kind}", lambda x: x.sum(1), None, (33, 1000), dtype=real)
    case(f"matmul_{kind}", lambda x, y: x @ y, None, (64, 128), (128, 96), dtype=real)
    case(f"matmul_ragged_{kind}", lambda x, y: x @ y, None, MATRIX, (67, 29), dtype=real)

for whole in (np.int8, np.uint8, np.int16, np.int32, np.uint32, np.int64):
    kind = np.dtype(whole).name
    case(f"arithmetic_{kind}", lambda x, y: (x * y + x) ^ (x >> 2) | y & 5, None, MATRIX, MATRIX, dtype=whole)
    case(f"division_{kind}", lambda x, y: x // y + x % y, None, MATRIX, MATRIX, dtype=whole)
case("matmul_int32", lambda x, y: x @ y, None, MATRIX, (67, 29), dtype=np.int32)

case("sum_all", lambda x: (x * x).sum(), None, (100_003,))
case("mean_of_columns", lambda x: x.mean(0), None, (300, 70))
case("max", lambda x: x.max(1), None)
case("min_all", lambda x: x.min(), None)
case("product", lambda x: x.prod(1), None, (50, 6))
case("variance", lambda x: x.var(1), lambda x: x.var(1, ddof=1))
case("argmax", lambda x: x.argmax(1), None)
case("any", lambda x: (x > 2).any(1), None)
case("cumsum", lambda x: x.cumsum(1), None, (5, 700))
case("sort", lambda x: x.sort()[0], np.sort, (3, 16))

case("transpose", lambda x: x.T + 1, None)
case("permute", lambda x: x.permute(2, 0, 1) * 2, lambda x: x.transpose(2, 0, 1) * 2, (9, 17, 33))
case("slice", lambda x: x[3:40:2, ::-1] - 1, None)
case("pad", lambda x: x.pad(((1, 2), (3, 4))), lambda x: np.pad(x, ((1, 2), (3, 4))))
case("concatenate", lambda x, y: x.cat(y, dim=1), lambda x, y: np.hstack((x, y)), MATRIX, (45, 5))
case("gather", lambda x: x[x[0] % 45], None, dtype=np.int32)
case("one_hot", lambda x: x.one_hot(120), lambda x: np.eye(120, dtype=int)[x], (50,), dtype=np.int32)

IMAGES, FILTERS = (2, 4, 18, 18), (8, 4, 3, 3)
case("matrix_vector", lambda x, y: x @ y, None, (512,), (512, 256))
case("batched_matmul", lambda x, y: x @ y, None, (3, 32, 48), (3, 48, 16))
case("convolution", Tensor.conv2d, convolve, IMAGES, FILTERS)
case("convolution_float16", Tensor.conv2d, convolve, IMAGES, FILTERS, dtype=np.float16)
case("convolution_strided", partial(Tensor.conv2d, stride=2), partial(convolve, stride=2), IMAGES, FILTERS)
case("max_pool", Tensor.max_pool2d, lambda x: x.reshape(2, 4, 9, 2, 9, 2).max((3, 5)), IMAGES)
case("average_pool", Tensor.avg_pool2d, lambda x: x.reshape(2, 4, 9, 2, 9, 2).mean((3, 5)), IMAGES)
case("layer_norm", Tensor.layernorm, lambda x: (x - x.mean(1)[:, None]) / np.sqrt(x.var(1)[:, None] + 1e-5))
case(
    "attention",
    Tensor.scaled_dot_product_attention,
    lambda q, k, v: softmax(q @ k.swapaxes(2, 3) / 4) @ v,
    *[(1, 2, 24, 16)] * 3,
)
case(
    "gradient",
    partial(gradient, lambda x, y: (x @ y).tanh().sum()),
    lambda x, y: (1 - np.tanh(x @ y) ** 2) @ y.T,
    (20, 9),
    (9, 31),
)


def random_numbers() -> None:
    values = Tensor.rand(50_000).numpy()
    counts, _ = np.histogram(values, 10, (0, 1))
    assert counts.sum() == values.size and np.abs(counts - 5000).max() < 400, counts


def training() -> None:
    """Teaches a convolutional network which quarter of a noisy image is the brightest."""
    random = np.random.default_rng(1)
    labels = random.integers(0, 4, 64, dtype=np.int32)
    quarters = np.kron(np.eye(4)[labels].reshape(64, 1, 2, 2), np.ones((4, 4)))
    images, targets = Tensor((quarters + random.normal(size=quarters.shape)).astype(np.float32)), Tensor(labels)
    Tensor.manual_seed(1)
    convolution, linear = nn.Conv2d(1, 4, 3), nn.Linear(36, 4)
    optimiser = nn.optim.Adam(nn.state.get_parameters([convolution, linear]), lr=0.02)

    def step() -> Tensor:
        optimiser.zero_grad()
        loss = linear(convolution(images).relu().max_pool2d().flatten(1)).sparse_categorical_crossentropy(targets)
        loss.backward()
        return loss.realize(*optimiser.schedule_step())

    compiled = TinyJit(step)
    with Context(TRAINING=1):
        losses = [compiled().item() for _ in range(40)]
    assert losses[-1] < losses[0] / 4, losses


if __name__ == "__main__":
    # An MI300X calls itself gfx942:sramecc+:xnack-, for which tinygrad 0.14 picks RDNA's matrix instructions.
    device = Device[Device.DEFAULT]
    device.arch = device.arch.split(":")[0]
    run(CASES | {"random_numbers": random_numbers, "training": training})
