"""The hooks that pytest finds."""

from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

import pytest

from .guest import Guest
from .job import MARK, MarkedTest
from .nodes import VirtualModule, VirtualTest, machines_in_source

_GUEST = pytest.StashKey[Guest]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("anygpu")
    group.addoption("--anygpu-options", default="", help="more flags for `anygpu run`, as in --anygpu-options=--strict")
    group.addoption("--anygpu-job", type=Path, help="set by the plugin itself, for a process on a virtual machine")


# As a wrapper it comes before pytest-xdist reads its options.
@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    if job_file := config.getoption("anygpu_job"):
        config.stash[_GUEST] = Guest(config, job_file)
        config.pluginmanager.register(config.stash[_GUEST])
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{MARK}(*machines, **flags): run once on each machine, under `anygpu run`")


@pytest.fixture
def anygpu_machine(pytestconfig: pytest.Config) -> str:
    """The machine that this test is running on, as its mark names it."""
    if _GUEST not in pytestconfig.stash:
        pytest.fail(f"anygpu_machine is only for tests with @pytest.mark.{MARK}", pytrace=False)
    return pytestconfig.stash[_GUEST].job.machine


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makemodule(module_path: Path, parent: pytest.Collector) -> pytest.Module | None:
    machines = None if _GUEST in parent.config.stash else machines_in_source(module_path)
    return None if machines is None else VirtualModule.from_parent(parent, path=module_path, machines=machines)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report() -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    report.result = list(_with_stand_ins(report.result, already_placed=VirtualModule))
    return report


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Catch the marks that other hooks have added."""
    items[:] = _with_stand_ins(items, already_placed=None)


def _with_stand_ins(nodes: Iterable[Any], already_placed: type[pytest.Module] | None) -> Iterator[Any]:
    for node in nodes:
        is_real = isinstance(node, pytest.Item) and not isinstance(node, VirtualTest)
        test = MarkedTest.of(node) if is_real and _GUEST not in node.config.stash else None
        if test is None:
            yield node
        elif not (already_placed and node.getparent(already_placed)):
            yield from (VirtualTest.of(node.parent, test, machine) for machine in test.machines)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    return item.adopt(report) if isinstance(item, VirtualTest) else report
