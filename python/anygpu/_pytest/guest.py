"""The side that is on the virtual machine. It does one job and writes a line for each thing that happens."""

import io
import json
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from .job import Job, MarkedTest, names_of, records_file

# Choosing, distributing and reporting are the business of the pytest that the user started.
_NEUTRAL_OPTIONS: dict[str, object] = {
    **dict.fromkeys(["keyword", "markexpr"], ""),
    **dict.fromkeys(["deselect", "xmlpath", "basetemp", "report_log", "numprocesses"]),
    **dict.fromkeys(["lf", "stepwise", "usepdb", "trace", "pyargs", "distload"], False),
    "dist": "no",
    "tx": [],
}


class Guest:
    def __init__(self, config: pytest.Config, job_file: Path) -> None:
        self.config = config
        self.job = Job(**json.loads(job_file.read_text()))
        self.records = records_file(job_file)
        config.args = [self.job.path]
        vars(config.option).update(_NEUTRAL_OPTIONS, collectonly=self.job.names is None)
        # The terminal reporter keeps the stream that it finds. Only the test's own output is wanted.
        self.stdout, sys.stdout = sys.stdout, io.StringIO()

    def write(self, kind: str, value: object) -> None:
        with self.records.open("a") as file:
            print(json.dumps({kind: value}, default=str), file=file)

    def pytest_sessionstart(self) -> None:
        sys.stdout = self.stdout

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            outcome = report.outcome
            self.pytest_runtest_logreport(pytest.TestReport("", ("", 0, ""), {}, outcome, report.longrepr, "setup"))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self.job.names is None:
            for test in map(MarkedTest.of, items):
                self.write("test", test and asdict(test))
        items[:] = [item for item in items if names_of(item) == self.job.names][:1]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.write("report", self.config.hook.pytest_report_to_serializable(config=self.config, report=report))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # The reports tell of the test, so any other status comes from `anygpu run` or from a crash.
        if session.exitstatus != pytest.ExitCode.INTERNAL_ERROR:
            session.exitstatus = pytest.ExitCode.OK
