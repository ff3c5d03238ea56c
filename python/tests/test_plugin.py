import pytest

HEADER = """
import ctypes, os, pytest

hip = ctypes.CDLL("libamdhip64.so.7")

def device_count():
    count = ctypes.c_int()
    assert hip.hipGetDeviceCount(ctypes.byref(count)) == 0
    return count.value
"""


def run(pytester, source, *arguments, header=HEADER):
    pytester.makepyfile(test_it=header + source)
    return pytester.runpytest_subprocess("-v", "-rA", "--strict-markers", *arguments)


MIXED = """
needs_two = pytest.mark.skipif(device_count() < 2, reason="needs two GPUs")
seen = []

@pytest.mark.anygpu("mi300x", "780m,rx7900xtx")
class TestCards:
    @needs_two
    def test_pair(self, anygpu_machine):
        assert anygpu_machine == "780m,rx7900xtx"

    @pytest.mark.parametrize("device", range(device_count()))
    def test_fresh(self, device):
        seen.append(device)
        print("device", device)
        assert seen == [0]
"""


@pytest.mark.parametrize("workers", ["0", "2"])
def test_each_machine_imports_skips_and_reports_for_itself(pytester, workers):
    result = run(pytester, MIXED, "-n", workers, "--junitxml=report.xml")
    result.assert_outcomes(passed=3, failed=1, skipped=1)
    result.stdout.fnmatch_lines([">*assert seen == [[]0[]]", "E*assert [[]1[]] == [[]0[]]", "*stdout*", "device 1"])
    result.stdout.fnmatch_lines(["SKIPPED*needs two GPUs", "FAILED*TestCards::test_fresh[[]1-780m,rx7900xtx[]]*"])
    assert (pytester.path / "report.xml").read_text().count("<testcase") == 5


def test_tests_are_chosen_as_usual(pytester):
    run(pytester, MIXED, "test_it.py::TestCards::test_fresh[0-mi300x]").assert_outcomes(passed=1)
    run(pytester, MIXED, "-k", "pair and 780m", "-m", "anygpu").assert_outcomes(passed=1, deselected=4)


def test_unmarked_tests_stay_here_and_marks_may_come_from_elsewhere(pytester):
    pytester.makeconftest("import pytest\npytest.on_card = pytest.mark.anygpu('w7900')")
    source = """
import os, pytest, unittest

def test_here():
    assert "ANYGPU_MACHINE" not in os.environ

@MARK
@pytest.mark.xfail(strict=True)
def test_expected_failure():
    assert "ANYGPU_MACHINE" not in os.environ

@MARK
class Case(unittest.TestCase):
    def test_there(self):
        self.assertIn("w7900", os.environ["ANYGPU_MACHINE"])
"""
    for mark in ["pytest.on_card", "pytest.mark.anygpu('w7900')"]:
        run(pytester, source.replace("MARK", mark), header="").assert_outcomes(passed=2, xfailed=1)


def test_whatever_goes_wrong_fails_the_test(pytester):
    source = """
@pytest.fixture
def broken():
    raise RuntimeError("no fixture")

@pytest.mark.anygpu("mi300x")
def test_fixture(broken): ...

@pytest.mark.anygpu("mi300x")
def test_crash():
    os.write(2, b"last words")
    os.kill(os.getpid(), 9)

@pytest.mark.anygpu("mi300x")
def test_quiet_exit():
    os._exit(0)

@pytest.mark.anygpu("mi300x", strict=True)
def test_no_kernel(): ...

@pytest.mark.anygpu("mi3000x")
def test_typo(): ...
"""
    result = run(pytester, source)
    result.assert_outcomes(failed=4, errors=1)
    for words in ["no fixture", "process died: Killed", "last words", "did not end", "no kernel ran", "unknown GPU"]:
        result.stdout.fnmatch_lines([f"*{words}*"])


def test_a_finding_fails_a_checked_test(pytester):
    source = """
@pytest.mark.anygpu("mi300x", check=True)
@pytest.mark.parametrize("frees", [1, 2])
def test_free(frees):
    memory = ctypes.c_void_p()
    assert hip.hipMalloc(ctypes.byref(memory), ctypes.c_size_t(64)) == 0
    for _ in range(frees):
        hip.hipFree(memory)
"""
    result = run(pytester, source)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*error: bad-free*", "FAILED*test_free[[]2-mi300x[]]*"])


def test_flags_for_every_test(pytester):
    source = "@pytest.mark.anygpu('mi300x')\ndef test_nothing(): ..."
    run(pytester, source, "--anygpu-options=--strict").assert_outcomes(failed=1)


def test_a_file_may_skip_or_fail_on_one_machine(pytester):
    source = """
if device_count() == 1:
    pytest.skip("needs peers", allow_module_level=True)
assert device_count() < 3

@pytest.mark.anygpu("mi300x", "mi300x:2", "mi300x:3")
def test_peers(): ...
"""
    run(pytester, source).assert_outcomes(skipped=1, passed=1, errors=1)
