"""One pytest process on a virtual machine: what it is asked, and what it answers."""

import json
import shlex
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pytest

MARK = "anygpu"
# The guest has acted on these. Here they would act a second time, on the wrong machine.
_GUEST_MARKS = {"skip", "skipif", "xfail", "parametrize", "usefixtures", "filterwarnings"}


@dataclass
class MarkedTest:
    names: list[str]
    """Its classes and itself, below its file."""
    line: int | None
    machines: list[str]
    flags: list[str]
    """For `anygpu run`."""
    marks: list[tuple[str, list[Any], dict[str, Any]]]

    @classmethod
    def of(cls, item: pytest.Item) -> "MarkedTest | None":
        mark = item.get_closest_marker(MARK)
        if mark is None:
            return None
        if not mark.args:
            raise pytest.UsageError(f'{item.nodeid}: name a machine, as in @pytest.mark.anygpu("mi300x")')
        options = {f"--{name.replace('_', '-')}": value for name, value in mark.kwargs.items()}
        flags = [flag if value is True else f"{flag}={value}" for flag, value in options.items() if value]
        marks = [(m.name, list(m.args), dict(m.kwargs)) for m in item.iter_markers() if m.name not in _GUEST_MARKS]
        return cls(names_of(item), item.location[1], list(dict.fromkeys(map(str, mark.args))), flags, marks)


def names_of(item: pytest.Item) -> list[str]:
    return [node.name for node in item.listchain() if node.path == item.path][1:]


@dataclass
class Job:
    path: str
    machine: str
    names: list[str] | None
    """The test to run. With none, the file is only collected."""


@dataclass
class Answer:
    process: subprocess.CompletedProcess[str]
    records: list[dict[str, Any]]

    def all(self, kind: str) -> list[Any]:
        return [record[kind] for record in self.records if kind in record]


def records_file(job_file: Path) -> Path:
    return job_file.with_name("records")


def run(job: Job, flags: list[str], config: pytest.Config) -> Answer:
    """The guest gets the user's own command line, so that options and conftest files are the same."""
    with tempfile.TemporaryDirectory(prefix="anygpu-pytest-") as folder:
        job_file = Path(folder, "job")
        job_file.write_text(json.dumps(asdict(job)))
        records_file(job_file).touch()
        arguments = [str(argument) for argument in config.invocation_params.args]
        end = arguments.index("--") if "--" in arguments else len(arguments)
        # Capture is left to this process, so that the last words of a crash are not lost.
        arguments[end:end] = [f"--anygpu-job={job_file}", "--capture=no", f"--override-ini=cache_dir={folder}"]
        if job.names is not None:
            flags = [*shlex.split(config.getoption("anygpu_options")), *flags]
        launcher = [sys.executable, "-m", "anygpu", "run", f"--gpu={job.machine}", *flags, "--"]
        process = subprocess.run(
            [*launcher, sys.executable, "-u", "-m", "pytest", *arguments],
            cwd=config.invocation_params.dir,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        return Answer(process, [json.loads(line) for line in records_file(job_file).read_text().splitlines()])
