"""What stands for marked tests, and for their files, in the pytest that the user started."""

import ast
import signal
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pytest

from . import job
from .job import MARK, Answer, Job, MarkedTest

_ANY_MACHINE = "mi300x"


class VirtualTest(pytest.Item):
    """One test on one machine. It runs during setup, and each phase then takes the guest's report as its own."""

    def __init__(self, *, test: MarkedTest, machine: str, answer: Answer | None = None, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.test, self.machine, self.known_answer = test, machine, answer
        self.reports: dict[str, pytest.TestReport] = {}
        for name, args, kwargs in test.marks:
            self.add_marker(getattr(pytest.mark, name).with_args(*args, **kwargs))

    @classmethod
    def of(cls, parent: pytest.Collector, test: MarkedTest, machine: str, answer: Answer | None = None) -> pytest.Item:
        name = test.names[-1]
        name = f"{name[:-1]}-{machine}]" if name.endswith("]") else f"{name}[{machine}]"
        return cls.from_parent(parent, name=name, test=test, machine=machine, answer=answer)

    def iter_markers_with_node(self, name: str | None = None) -> Iterator[tuple[Any, pytest.Mark]]:
        """Leave out the parents' marks, among which a `skipif` would be judged on the real machine."""
        return ((self, mark) for mark in self.own_markers if name in (None, mark.name))

    def reportinfo(self) -> tuple[Path, int | None, str]:
        return self.path, self.test.line, ".".join([*self.test.names[:-1], self.name])

    def setup(self) -> None:
        task = Job(str(self.path), self.machine, self.test.names)
        answer = self.known_answer or job.run(task, self.test.flags, self.config)
        sys.stdout.write(answer.process.stdout)
        sys.stderr.write(answer.process.stderr)
        self.reports = {}
        for data in answer.all("report"):
            report = self.config.hook.pytest_report_from_serializable(config=self.config, data=data)
            if isinstance(report.longrepr, list):
                report.longrepr = tuple(report.longrepr)
            if not (report.when in self.reports and self.reports[report.when].failed):
                self.reports[report.when] = report
        self._fail_if_abnormal(answer)

    def _fail_if_abnormal(self, answer: Answer) -> None:
        status = answer.process.returncode
        has_result = any(report.when == "call" or not report.passed for report in self.reports.values())
        if (status == 0 and has_result) or any(report.failed for report in self.reports.values()):
            return
        if status < 0:
            cause = f"the test's process died: {signal.strsignal(-status)}"
        else:
            cause = f"`anygpu run` exited with status {status}" if status else "the test was not found, or did not end"
        message = f"on {self.machine}, {cause}\n{answer.process.stderr}".strip()
        self.reports = {"call": pytest.TestReport(self.nodeid, self.location, {}, "failed", message, "call")}

    def runtest(self) -> None:
        """It has run by now."""

    def adopt(self, own: pytest.TestReport) -> pytest.TestReport:
        report = self.reports.get(own.when or "")
        if report is None or not own.passed:
            return own
        report.nodeid, report.location, report.keywords = own.nodeid, own.location, own.keywords
        report.sections = [*own.sections, *report.sections]
        return report


class VirtualClass(pytest.Collector):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.children: list[pytest.Item | pytest.Collector] = []

    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        return self.children


class FailedImport(pytest.Collector):
    """Holds the failure of a file on the real machine, so that it costs only the unmarked tests."""

    def __init__(self, *, error: BaseException, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.error = error

    def collect(self) -> Iterable[pytest.Item]:
        raise self.error


class VirtualModule(pytest.Module):
    """A file with marked tests. It is imported on each of their machines, and here only if it has other tests too."""

    def __init__(self, *, machines: list[str], **arguments: Any) -> None:
        super().__init__(**arguments)
        self.machines = machines or [_ANY_MACHINE]

    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        top: list[pytest.Item | pytest.Collector] = []
        has_unmarked = False
        for machine in self.machines:  # It grows as marks name more.
            answer = job.run(Job(str(self.path), machine, None), [], self.config)
            if answer.process.returncode or answer.all("report"):
                top.append(VirtualTest.of(self, MarkedTest(["import"], 0, [machine], [], []), machine, answer))
            has_unmarked |= None in answer.all("test")
            for test in (MarkedTest(**fields) for fields in answer.all("test") if fields):
                self.machines += [other for other in test.machines if other not in self.machines]
                if machine in test.machines:
                    self._place(top, test, machine)
        if has_unmarked:
            try:
                top += super().collect()
            except (Exception, pytest.skip.Exception) as error:  # noqa: BLE001 (it is raised again)
                top.append(FailedImport.from_parent(self, name="unmarked tests", error=error))
        return top

    def _place(self, siblings: list[pytest.Item | pytest.Collector], test: MarkedTest, machine: str) -> None:
        parent: pytest.Collector = self
        for name in test.names[:-1]:
            group = next((node for node in siblings if isinstance(node, VirtualClass) and node.name == name), None)
            if group is None:
                group = VirtualClass.from_parent(parent, name=name)
                siblings.append(group)
            parent, siblings = group, group.children
        siblings.append(VirtualTest.of(parent, test, machine))


def machines_in_source(path: Path) -> list[str] | None:
    """The machines that a file's marks spell out, or None if it has no such mark. The file is not run."""
    source = path.read_bytes()
    try:
        nodes = ast.walk(ast.parse(source)) if f"mark.{MARK}".encode() in source else iter(())
    except SyntaxError:
        return None
    calls = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(f"mark.{MARK}")]
    literals = [str(arg.value) for call in calls for arg in call.args if isinstance(arg, ast.Constant)]
    return list(dict.fromkeys(literals)) if calls else None
