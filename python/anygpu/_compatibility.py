"""PyTorch's rule of compatibility. It is not the driver's rule, which `doctor` follows."""

import platform
import warnings
from collections.abc import Iterable, Mapping

from . import _native


def code_compatible_with_device(device_cc: int, code_cc: int, cuda_version: str | None = None) -> bool:
    """Say whether PyTorch expects code for one compute capability to run on another. 8.6 is written 86.

    Warns if the code's capability is unknown.
    """
    compatible, warning = _native.code_compatible_with_device(device_cc, code_cc, cuda_version)
    if warning:
        warnings.warn(warning, stacklevel=2)
    return compatible


def capability_warnings(
    devices: Iterable[tuple[str, tuple[int, int]]],
    arch_list: Iterable[str],
    cuda_version: str | None,
    torch_version: str,
    host_arch: str | None = None,
    releases: Mapping[str, Mapping[str, Iterable[int]]] | None = None,
) -> list[str]:
    """Give a message for each device, a name and a (major, minor) capability, that `arch_list` does not cover.

    `releases` maps a CUDA version and a host architecture to capabilities. By default it is what PyTorch published.
    """
    table = None
    if releases is not None:
        table = {cuda: {cpu: list(codes) for cpu, codes in by_cpu.items()} for cuda, by_cpu in releases.items()}
    numbered = [(name, 10 * major + minor) for name, (major, minor) in devices]
    cpu = host_arch or platform.machine()
    return _native.capability_warnings(numbered, list(arch_list), cuda_version, torch_version, cpu, table)
