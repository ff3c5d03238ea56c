"""What has run so far on one GPU, kept on disk so that a run can resume, and how it compares with what is expected."""

import json
import tomllib
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from .client import Status

EXPECTED_FAILURES = Path(__file__).with_name("expected_failures.toml")


@dataclass
class Results:
    #: By `suite/case`.
    statuses: dict[str, Status] = field(default_factory=dict)
    #: For each failed case, the command that repeats it and what it printed.
    logs: dict[str, str] = field(default_factory=dict)
    kernels: int = 0
    unimplemented: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, path: Path) -> "Results":
        if not path.exists():
            return cls()
        results = cls(**json.loads(path.read_text()))
        results.statuses = {name: Status(status) for name, status in results.statuses.items()}
        return results

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(asdict(self), indent=1))
        partial.replace(path)
        path.with_suffix(".log").write_text("".join(f"=== {name}\n{log}\n" for name, log in self.logs.items()))

    def record(self, name: str, status: Status, log: str) -> None:
        self.statuses[name] = status
        self.logs.pop(name, None)
        if status is Status.FAILED:
            self.logs[name] = log


@dataclass(frozen=True)
class ExpectedFailure:
    client: str
    case: str
    reason: str
    gpu: str = "*"


def expected_failures(client: str, gpu: str) -> list[ExpectedFailure]:
    entries = (ExpectedFailure(**entry) for entry in tomllib.loads(EXPECTED_FAILURES.read_text()).get("failure", []))
    return [entry for entry in entries if entry.client == client and fnmatchcase(gpu, entry.gpu)]


def reason_for(name: str, expected: list[ExpectedFailure]) -> str | None:
    # llama.cpp's names are full of brackets, so only `*` is special.
    return next((entry.reason for entry in expected if fnmatchcase(name, entry.case.replace("[", "[[]"))), None)
