"""Run Triton kernels without PyTorch.

Triton's AMD driver asks PyTorch for the device, the stream and all memory. `activate` installs one that asks HIP,
and `Array` is memory to pass to kernels. Start the program with `anygpu run`.
"""

from __future__ import annotations

import ctypes
import functools
import math
import time
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import triton
import triton.language as tl
from numpy.typing import ArrayLike, DTypeLike, NDArray
from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils

__all__ = ["Array", "Driver", "HipError", "activate", "synchronize"]

_INFER_DIRECTION = 4  # hipMemcpyDefault


class HipError(RuntimeError):
    """A HIP call failed, or there is no HIP runtime."""


@functools.cache
def _runtime() -> ctypes.CDLL:
    try:
        runtime = ctypes.CDLL("libamdhip64.so")
    except OSError as error:
        raise HipError(f"{error}\nhint: start the program with `anygpu run --gpu mi300x -- python ...`") from None
    runtime.hipGetErrorName.restype = ctypes.c_char_p
    return runtime


def _call(function: str, *arguments: object) -> None:
    if status := getattr(_runtime(), function)(*arguments):
        raise HipError(f"{function} gave {_runtime().hipGetErrorName(status).decode()}")


def synchronize() -> None:
    """Waits for the current device's kernels, and raises if one failed."""
    _call("hipDeviceSynchronize")


class Array:
    """A C-contiguous array on the current device, filled with zeros. Kernels take it where they take a tensor."""

    def __init__(self, shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> None:
        self._layout = np.broadcast_to(np.zeros((), dtype), shape)
        element = self._layout.dtype
        name = "int1" if element == np.bool_ else element.name
        if not element.isnative or not isinstance(getattr(tl, name, None), tl.dtype):
            raise TypeError(f"Triton has no type for NumPy's {element}")
        self.shape: tuple[int, ...] = self._layout.shape
        self.dtype: tl.dtype = getattr(tl, name)
        self._size = ctypes.c_size_t(self._layout.nbytes)
        self._address = ctypes.c_void_p()
        _call("hipMalloc", ctypes.byref(self._address), self._size)
        weakref.finalize(self, _runtime().hipFree, self._address)
        self.zero_()

    @classmethod
    def from_numpy(cls, values: ArrayLike) -> Array:
        """A copy of `values` on the device."""
        source = np.asarray(values, order="C")
        array = cls(source.shape, source.dtype)
        _call("hipMemcpy", array._address, ctypes.c_void_p(source.ctypes.data), array._size, _INFER_DIRECTION)
        return array

    def numpy(self) -> NDArray[Any]:
        """A copy on the host, taken after the kernels that were launched so far."""
        values = np.empty(self.shape, self._layout.dtype)
        _call("hipMemcpy", ctypes.c_void_p(values.ctypes.data), self._address, self._size, _INFER_DIRECTION)
        return values

    def data_ptr(self) -> int:
        return self._address.value or 0

    def ptr_range(self) -> int:
        """The size in bytes. Triton uses buffer instructions for arrays under 2 GiB, as it does for tensors."""
        return self._size.value

    def numel(self) -> int:
        return self._layout.size

    def stride(self, dimension: int) -> int:
        """The distance between neighbours along `dimension`, in elements."""
        return math.prod(self.shape[dimension:][1:])

    def zero_(self) -> None:
        _call("hipMemset", self._address, 0, self._size)


def _benchmark(launch: Callable[[], object], *, quantiles: Sequence[float], **_: object) -> list[float]:
    """Times a configuration for the autotuner, once: a virtual GPU's times say nothing of the real one's."""
    launch()
    synchronize()
    start = time.perf_counter()
    launch()
    synchronize()
    return [1000 * (time.perf_counter() - start)] * len(quantiles)


class Driver(HIPDriver):  # type: ignore[misc]
    """Triton's AMD driver, on HIP's current device and its null stream."""

    def __init__(self) -> None:
        # The base class would import torch. Triton binds to the runtime that is already loaded.
        _call("hipInit", 0)
        self.utils = HIPUtils()
        self.launcher_cls = HIPLauncher

    def get_current_device(self) -> int:
        device = ctypes.c_int()
        _call("hipGetDevice", ctypes.byref(device))
        return device.value

    def set_current_device(self, device: int) -> None:
        _call("hipSetDevice", device)

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_benchmarker(self) -> Callable[..., list[float]]:
        return _benchmark


def activate() -> Driver:
    """Makes Triton launch through a new `Driver`, and gives it. Call it before the first launch."""
    driver = Driver()
    triton.runtime.driver.set_active(driver)
    return driver
