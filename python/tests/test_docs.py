import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/python.md"
PYTEST_EXAMPLE, DOCTOR_EXAMPLE = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)


def test_the_pytest_example(pytester):
    pytester.makepyfile(test_example=PYTEST_EXAMPLE)
    pytester.runpytest_subprocess().assert_outcomes(passed=3, skipped=1)


def test_the_doctor_example(pytester):
    pytester.runpython_c(DOCTOR_EXAMPLE).stdout.fnmatch_lines(["*code=sm_120"])
