"""The runner's bookkeeping, on a client whose cases are shell commands."""

from collections.abc import Sequence
from pathlib import Path

from .client import Client, Command, Status
from .results import Results
from .runner import Runner


class Shell(Client):
    def __init__(self, scripts: dict[str, str]) -> None:
        self.scripts = scripts

    def install(self) -> None:
        pass

    def suites(self, prefix: Command) -> dict[str, list[str]]:
        return {"suite": list(self.scripts)}

    def command(self, suite: str, cases: Sequence[str]) -> Command:
        return ["sh", "-c", "\n".join(self.scripts[case] for case in cases)]


def run(folder: Path, patience: float = 60, **scripts: str) -> Results:
    path = folder / "results.json"
    Runner(Shell(scripts), ["anygpu", "run", "--gpu", "mi300x"], patience, Results(), path).run("suite", list(scripts))
    return Results.load(path)


def test_errors_and_progress_do_not_hide_a_verdict(tmp_path: Path) -> None:
    results = run(tmp_path, a="printf 'PASS '; echo warning >&2; echo a", b="[ -t 2 ] || echo PASS b")
    assert results.statuses == {"suite/a": Status.PASSED, "suite/b": Status.PASSED}


def test_a_crash_costs_one_case(tmp_path: Path) -> None:
    results = run(tmp_path, a="echo PASS a", b="printf 'last words' >&2; kill -KILL $$", c="echo PASS c")
    assert results.statuses == {"suite/a": Status.PASSED, "suite/b": Status.FAILED, "suite/c": Status.PASSED}
    assert list(results.logs) == ["suite/b"]


def test_a_run_that_writes_no_summary_costs_one_case(tmp_path: Path) -> None:
    results = run(tmp_path, a='rmdir "$ANYGPU_REPORT"; kill -KILL $PPID; sleep 1', b="echo PASS b")
    assert results.statuses == {"suite/a": Status.FAILED, "suite/b": Status.PASSED}


def test_a_hang_fails(tmp_path: Path) -> None:
    results = run(tmp_path, 0.5, a="exec sleep 60")
    assert results.logs["suite/a"].endswith("no verdict in 0.5 s")


def test_a_failure_keeps_its_errors(tmp_path: Path) -> None:
    results = run(tmp_path, a="echo why >&2; echo FAIL a")
    assert results.logs["suite/a"].endswith("\nwhy\nFAIL a")


def test_a_failure_at_exit_counts(tmp_path: Path) -> None:
    results = run(tmp_path, a="echo PASS a; exit 3")
    assert results.statuses == {"suite/a": Status.PASSED, "suite/exit": Status.FAILED}
