"""Memory that a GPU shares with the system, and how much of any GPU's memory to take."""

import sys
from dataclasses import dataclass

from . import _native

# Builds of torch differ in what they call the target.
_ARCH_ATTRIBUTES = ("gcnArchName", "gcn_arch_name", "arch_name", "gfx_arch_name")


@dataclass(frozen=True)
class Budget:
    unified: bool
    fraction: float
    """Of the device's total memory."""
    bytes: int
    hint: str | None
    """How to get more, where a setting decides that."""


def classify_unified_memory(props: object) -> tuple[str, bool]:
    """Give a device's bare AMD target, or "", and whether its memory is the system's.

    `props` is like the result of `torch.cuda.get_device_properties`. Any attribute may be missing.
    """
    name, *archs = (str(getattr(props, attribute, None) or "") for attribute in ("name", *_ARCH_ATTRIBUTES))
    return _native.classify(bool(getattr(props, "is_integrated", False)), archs, name)


def memory_budget(
    props: object,
    platform: str | None = None,
    reserve: float | str | None = None,
    *,
    fraction: float | None = None,
    host_memory: int | None = None,
) -> Budget:
    """Say how much of a device's memory a program should take.

    `platform` is a value of `sys.platform`, by default this one. `reserve`, in bytes or like "16GiB", is the most to
    hold back. `fraction` replaces the default share. Unified memory is taken to be at most `host_memory` bytes.
    """
    _, unified = classify_unified_memory(props)
    total = int(getattr(props, "total_memory", None) or 0)
    windows = (platform or sys.platform).lower().startswith("win")
    return Budget(unified, *_native.budget(unified, total, windows, host_memory, fraction, size_text(reserve)))


def guard(fraction: float | None = None, *, reserve: float | str | None = None) -> list[Budget]:
    """Make PyTorch's allocator refuse to go past the budget, on every device. Gives each device's budget."""
    import torch

    budgets = []
    for device in range(torch.cuda.device_count()):
        props = torch.cuda.get_device_properties(device)
        ram = _native.host_memory() if classify_unified_memory(props)[1] else None
        budget = memory_budget(props, reserve=reserve, fraction=fraction, host_memory=ram)
        torch.cuda.set_per_process_memory_fraction(budget.fraction, device)
        budgets.append(budget)
    return budgets


def size_text(size: float | str | None) -> str | None:
    return size if size is None or isinstance(size, str) else str(int(size))
