"""The command line that the Python test programs share."""

import sys
import traceback
from collections.abc import Callable, Mapping


def run(cases: Mapping[str, Callable[[], object]]) -> None:
    """Runs the cases that the arguments name, or all. A case fails by raising."""
    if sys.argv[1:] == ["--list"]:
        print(*cases, sep="\n")
        return
    failed = False
    for name in sys.argv[1:] or cases:
        try:
            cases[name]()
        except Exception:  # noqa: BLE001 (whatever a client raises is that case's failure)
            traceback.print_exc(limit=-3)
            print("FAIL", name, flush=True)
            failed = True
        else:
            print("PASS", name, flush=True)
    sys.exit(failed)
