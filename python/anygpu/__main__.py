"""The `anygpu` command."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's handler cannot run during a native call, and what Python ignores a program under `run` would inherit.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    return _native.main(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
