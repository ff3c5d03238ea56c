import re
import sys
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/python.md"
PYTEST_EXAMPLE, DOCTOR_EXAMPLE = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)


def test_the_pytest_example(pytester):
    pytester.makepyfile(test_example=PYTEST_EXAMPLE)
    pytester.runpytest_subprocess().assert_outcomes(passed=3, skipped=1)


def test_the_doctor_example(pytester):
    pytester.runpython_c(DOCTOR_EXAMPLE).stdout.fnmatch_lines(["*code=sm_120"])


def test_the_tox_recipe_passes_the_machine_on(pytester):
    [recipe] = re.findall(r"```ini\n(.*?)```", PAGE.with_name("ci.md").read_text(), re.DOTALL)
    pytester.makefile(".ini", tox=recipe)
    pytester.makepyfile(
        count="""
        import ctypes
        count = ctypes.c_int()
        ctypes.CDLL("/opt/rocm/lib/libamdhip64.so.7").hipGetDeviceCount(ctypes.byref(count))
        print(count.value, "GPUs")
        """
    )
    # It installs nothing, and so needs no network. In a CI, tox would ask the absent pip what is installed.
    overrides = ["--no-list-dependencies", "-x", "testenv.deps=", "-x", "testenv.commands=python count.py"]
    matrix = [sys.executable, "-m", "anygpu", "matrix", "--gpu=mi300x:3", "--allow-no-kernels", "--"]
    result = pytester.run(*matrix, "env", "VIRTUALENV_NO_SEED=1", sys.executable, "-m", "tox", *overrides)
    result.stdout.fnmatch_lines(["3 GPUs", "passed on 1 of 1 machine"])
