"""Times a training step of a small network on the virtual GPU and on JAX's CPU back end. Prints both in ms."""

import time
import timeit
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

LAYERS = (784, 256, 128, 10)
BATCH = 128
#: The steps go on for this long, so that the best is one whose kernels are compiled.
SECONDS_TO_COMPILE = 30


def loss(layers: Any, inputs: Any, labels: Any) -> Any:
    for weights, biases in layers[:-1]:
        inputs = jax.nn.gelu(inputs @ weights + biases)
    weights, biases = layers[-1]
    return -jnp.take_along_axis(jax.nn.log_softmax(inputs @ weights + biases), labels[:, None], 1).mean()


def train(layers: Any, inputs: Any, labels: Any) -> Any:
    gradients = jax.grad(loss)(layers, inputs, labels)
    return jax.tree.map(lambda value, gradient: value - gradient / 10, layers, gradients)


def measure(platform: str, seconds: float) -> tuple[float, Any]:
    random = np.random.default_rng(1)
    layers = [
        (random.standard_normal(shape, np.float32) / shape[0] ** 0.5, np.zeros(shape[1], np.float32))
        for shape in pairwise(LAYERS)
    ]
    batch = random.standard_normal((BATCH, LAYERS[0]), np.float32), random.integers(LAYERS[-1], size=BATCH)
    arguments = jax.device_put((layers, *batch), jax.devices(platform)[0])
    step = jax.jit(train)
    result = step(*arguments)
    times, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        times.append(timeit.timeit(lambda: jax.block_until_ready(step(*arguments)), number=1))
    return 1000 * min(times), result


def main() -> None:
    (ours, got), (theirs, want) = measure("gpu", SECONDS_TO_COMPILE), measure("cpu", 1)
    for got_leaf, want_leaf in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        np.testing.assert_allclose(got_leaf, want_leaf, atol=1e-4)
    print(ours, theirs)


if __name__ == "__main__":
    main()
