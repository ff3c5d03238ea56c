"""The `anygpu` command."""

import os
import signal
import sys
from pathlib import Path

from . import _native


def main() -> int:
    # Python's handler cannot run during a native call, and what Python ignores a program under `run` would inherit.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    llvm = Path(__file__).with_name("bundled") / "libLLVM.so.22"
    if llvm.exists() and not os.environ.get("ANYGPU_LLVM"):
        os.environ["ANYGPU_LLVM"] = str(llvm)
    return _native.main(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
