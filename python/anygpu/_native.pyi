from collections.abc import Sequence
from os import PathLike

__all__ = [
    "budget",
    "capability_warnings",
    "classify",
    "code_compatible_with_device",
    "doctor",
    "host_memory",
    "main",
    "version",
]

def version() -> str: ...
def main(arguments: Sequence[str]) -> int: ...
def classify(integrated: bool, archs: Sequence[str], name: str) -> tuple[str, bool]: ...
def budget(
    unified: bool, total: int, windows: bool, host_memory: int | None, fraction: float | None, reserve: str | None
) -> tuple[float, int, str | None]: ...
def host_memory() -> int | None: ...
def code_compatible_with_device(device: int, code: int, cuda: str | None) -> tuple[bool, str | None]: ...
def capability_warnings(
    devices: Sequence[tuple[str, int]],
    arch_list: Sequence[str],
    cuda: str | None,
    version: str,
    cpu: str,
    releases: dict[str, dict[str, list[int]]] | None,
) -> list[str]: ...
def doctor(
    paths: Sequence[str | PathLike[str]],
    gpu: str | None,
    code: str | None,
    cuda: str | None,
    reserve: str | None,
    environment: Sequence[str],
) -> tuple[str, str]: ...
