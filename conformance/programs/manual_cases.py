"""The example in docs/triton.md, against the output that the page shows."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from .cases import run

PAGE = Path(__file__).parents[2] / "docs" / "triton.md"


def example() -> None:
    source, session = re.findall(r"```\w+\n(.*?)```", PAGE.read_text(), re.DOTALL)
    _command, shown = session.split("\n", 1)
    # Triton reads a kernel's source from its file.
    with tempfile.NamedTemporaryFile("w", suffix=".py") as file:
        print(source, file=file, flush=True)
        printed = subprocess.check_output([sys.executable, file.name], text=True)
    assert printed == shown, printed


if __name__ == "__main__":
    run({"example": example})
