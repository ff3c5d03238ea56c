"""The doctor's report. The fields are those of `anygpu doctor --json`."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Literal


class Verdict(str, Enum):
    NO_GPU_CODE = "no_gpu_code"
    RUNS_NATIVELY = "runs_natively"
    RUNS_AFTER_PTX_COMPILE = "runs_after_ptx_compile"
    UNKNOWN = "unknown"
    RUNS_BY_OVERRIDE = "runs_by_override"
    RUNS_IN_PART = "runs_in_part"
    DOES_NOT_RUN = "does_not_run"


@dataclass(frozen=True)
class Group:
    """`count` fatbins or bundles that each have just this code."""

    code: list[str]
    count: int


@dataclass(frozen=True)
class File:
    path: str
    required: bool
    code: list[str]
    groups: list[Group]


@dataclass(frozen=True)
class Package:
    name: str
    version: str | None
    cuda: str | None
    rocm: str | None
    decides: bool
    files: list[File]


@dataclass(frozen=True)
class Gap:
    """A file of which `missing` out of `total` fatbins or bundles have no code for the device."""

    path: str
    required: bool
    missing: int
    total: int


@dataclass(frozen=True)
class PackageVerdict:
    package: str
    verdict: Verdict
    gaps: list[Gap]


@dataclass(frozen=True)
class Fix:
    text: str
    command: str | None
    workaround: bool


@dataclass(frozen=True)
class Memory:
    kind: Literal["discrete", "unified"]
    fraction: float
    total_bytes: int | None
    budget_bytes: int | None
    available_bytes: int | None
    hint: str | None


@dataclass(frozen=True)
class Device:
    index: int
    ordinal: int
    name: str
    target: str
    reported_target: str | None
    verdict: Verdict
    reason: str
    packages: list[PackageVerdict]
    fixes: list[Fix]
    notes: list[str]
    memory: Memory


@dataclass(frozen=True)
class HiddenDevice:
    index: int
    name: str
    target: str
    variable: str
    value: str


@dataclass(frozen=True)
class Problem:
    cause: str
    fix: Fix | None


@dataclass(frozen=True)
class Report:
    """`ok` is whether the command would exit 0, and `str()` gives what it would print."""

    ok: bool
    environment: list[str]
    packages: list[Package]
    nvidia_driver: str | None
    devices: list[Device]
    hidden: list[HiddenDevice]
    problems: list[Problem]
    notes: list[str]
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text
