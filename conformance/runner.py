"""Runs a client's cases under anygpu. A crash or a hang costs one case, and a new process takes the rest."""

import errno
import json
import os
import re
import select
import shlex
import signal
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .client import Client, Command, Status
from .results import Results

#: Keeps a command line within the system's limit.
BATCH = 200
#: After this many processes in a row end with no verdict, the rest of the batch fails untried.
FRUITLESS_STARTS = 5
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def plain(line: bytes) -> str:
    return COLOUR.sub("", line.decode(errors="replace")).rstrip()


def read(stream: int) -> bytes:
    """Gives nothing at the end, which a terminal reports as an error."""
    try:
        return os.read(stream, 1 << 16)
    except OSError as error:
        if error.errno != errno.EIO:
            raise
        return b""


class Process:
    """A command whose output is a terminal, so that nothing that it prints is still in a buffer when it crashes.

    Its errors go to a pipe, where they cannot break into a verdict's line, and where anygpu shows no progress.
    """

    def __init__(self, command: Command, client: Client, patience: float) -> None:
        self.errors, child_errors = os.pipe()
        self.terminal, child_terminal = os.openpty()
        self.child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=child_terminal,
            stderr=child_errors,
            cwd=client.folder(),
            env=os.environ | client.environment(),
            start_new_session=True,
        )
        os.close(child_errors)
        os.close(child_terminal)
        self.patience = patience
        self.timed_out = False
        self.note_progress()

    def note_progress(self) -> None:
        self.deadline = time.monotonic() + self.patience

    def lines(self) -> Iterator[str]:
        # Errors come first, since they explain the verdict that follows them.
        pending = {self.errors: b"", self.terminal: b""}
        while pending:
            left = self.deadline - time.monotonic()
            ready = select.select(list(pending), [], [], left)[0] if left > 0 else []
            if not ready:
                self.timed_out = True
                yield from map(plain, filter(None, pending.values()))
                return
            stream = ready[0]
            chunk = read(stream)
            *complete, pending[stream] = (pending[stream] + chunk).split(b"\n")
            if not chunk and (last := pending.pop(stream)):
                complete.append(last)
            yield from map(plain, complete)
        self.child.wait()

    def finish(self) -> None:
        if self.child.poll() is None:
            # `anygpu run` passes the signal on, and still writes its summary.
            self.child.terminate()
            try:
                self.child.wait(10)
            except subprocess.TimeoutExpired:
                os.killpg(self.child.pid, signal.SIGKILL)
                self.child.wait()
        os.close(self.errors)
        os.close(self.terminal)

    def ending(self) -> str:
        return f"no verdict in {self.patience:g} s" if self.timed_out else f"exit status {self.child.returncode}"


@dataclass(frozen=True)
class Runner:
    client: Client
    #: `anygpu run` and its flags, without the closing `--`.
    anygpu_run: Command
    patience: float
    results: Results
    results_path: Path

    def run(self, suite: str, cases: Sequence[str]) -> None:
        self.results.statuses.pop(f"{suite}/exit", None)
        self.results.logs.pop(f"{suite}/exit", None)
        for first in range(0, len(cases), BATCH):
            pending, fruitless = list(cases[first : first + BATCH]), 0
            while pending and fruitless < FRUITLESS_STARTS:
                remaining = self.start(suite, pending)
                fruitless = fruitless + 1 if len(pending) - len(remaining) == 1 else 0
                pending = remaining
                self.results.save(self.results_path)
            for case in pending:
                self.record(suite, case, Status.FAILED, ["not tried: the cases before it all ended their process"])
        self.results.save(self.results_path)

    def start(self, suite: str, cases: list[str]) -> list[str]:
        """Runs one process, and gives the cases that it did not reach."""
        seen: dict[str, Status] = {}
        output: deque[str] = deque(maxlen=40)
        with tempfile.TemporaryDirectory() as folder:
            summary = Path(folder, "summary.json")
            command = [*self.anygpu_run, "--summary", summary, "--", *self.client.command(suite, cases)]
            process = Process(command, self.client, self.patience)
            try:
                for line in process.lines():
                    output.append(line)
                    if (verdict := self.client.verdict(suite, line)) and verdict[0] in cases:
                        case, status = verdict
                        if seen.get(case) is not Status.FAILED:
                            seen[case] = status
                            self.record(suite, case, status, output)
                        output.clear()
                        process.note_progress()
            finally:
                process.finish()
            self.add_summary(summary)

        remaining = [case for case in cases if case not in seen]
        output.append(process.ending())
        if remaining:
            self.record(suite, remaining.pop(0), Status.FAILED, output)
        elif process.child.returncode and Status.FAILED not in seen.values():
            self.results.record(f"{suite}/exit", Status.FAILED, "\n".join([self.recipe(suite, cases), *output]))
        return remaining

    def add_summary(self, path: Path) -> None:
        # It is empty if `anygpu run` was killed, or could not start the program.
        if path.exists() and (text := path.read_text()):
            summary = json.loads(text)
            self.results.kernels += summary["kernels"]
            self.results.unimplemented = sorted({*self.results.unimplemented, *summary["unimplemented"]})

    def record(self, suite: str, case: str, status: Status, output: Sequence[str]) -> None:
        log = "\n".join([self.recipe(suite, [case]), *output]) if status is Status.FAILED else ""
        self.results.record(f"{suite}/{case}", status, log)

    def recipe(self, suite: str, cases: Sequence[str]) -> str:
        """A shell command that runs the cases by hand."""
        variables = (f"{name}={value}" for name, value in self.client.environment().items())
        words = ["env", "-C", self.client.folder(), *variables, *self.anygpu_run, "--"]
        return shlex.join(map(str, words + self.client.command(suite, cases)))
