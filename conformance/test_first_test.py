"""The commands of docs/first-test.md, against the output that the page shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from .clients.python import Triton
from .workspace import REPOSITORY


@pytest.mark.downloads
def test_the_first_test_fails_on_one_card_and_is_mended(tmp_path: Path) -> None:
    """In place of the page's `pip install`, it has this environment's anygpu and pytest, and the client's Triton."""
    page = (REPOSITORY / "docs" / "first-test.md").read_text()
    [source] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (tmp_path / "test_sums.py").write_text(source)
    triton = Triton()
    triton.install()
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(next(triton.root.glob("lib/python*/site-packages"))),
        "TRITON_HOME": str(triton.root),
        # It overrules a CI's FORCE_COLOR.
        "PY_COLORS": "0",
    }

    sessions = re.findall(r"```console\n(.*?)```", page, re.DOTALL)
    for session, status in zip(sessions, (1, 0), strict=True):
        commands = "\n".join(line[2:] for line in session.splitlines() if line.startswith("$ "))
        shown = [line for line in session.splitlines() if not line.startswith("$ ")]
        done = subprocess.run(
            ["sh", "-ec", commands], cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True, check=False
        )
        pytest.LineMatcher(done.stdout.splitlines()).fnmatch_lines([line.replace("...", "*") for line in shown])
        assert done.returncode == status
