"""Installs and builds what the conformance run and the benchmark need."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
SCRIPTS = REPOSITORY / "scripts"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "anygpu-dev"


def call(*command: str | Path) -> None:
    """Runs a step of preparation. Its output is no part of the results."""
    subprocess.run(command, check=True, stdout=sys.stderr, cwd=REPOSITORY)


def installed(folder: Path, contents: str, install: Callable[[Path], None]) -> Path:
    """Gives `folder`, after filling it afresh unless an earlier call finished with the same `contents`."""
    stamp = folder / "installed"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != contents:
            print(f"installing {contents} into {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            stamp.write_text(contents)
    return folder


def apt_install(*packages: str) -> None:
    call("bash", "-c", 'source scripts/common.sh && apt_install "$@"', "apt_install", *packages)


def conda_install(folder: Path, package: str) -> None:
    if not shutil.which("micromamba"):
        sys.exit(f"error: installing {package} from conda-forge needs micromamba\nhint: https://mamba.readthedocs.io")
    call("micromamba", "create", "--quiet", "--yes", "--prefix", folder, "--channel", "conda-forge", package)


def make(program: Path, sources: Path, command: Sequence[str | Path]) -> Path:
    """Runs a compiler's `command`, unless `program` is newer than every file in the folder `sources`."""
    newest = max(path.stat().st_mtime for path in sources.iterdir() if path.is_file())
    if not program.exists() or program.stat().st_mtime < newest:
        program.parent.mkdir(parents=True, exist_ok=True)
        call(*command, "-o", program)
    return program


def hipcc(source: Path, folder: Path, *flags: str) -> Path:
    return make(folder / source.stem, source.parent, [SCRIPTS / "hipcc", *flags, source])


def build_anygpu(given: Path | None) -> Path:
    """The binary that was named on the command line, or else a release build of this checkout."""
    if given:
        if not given.is_file():
            sys.exit(f"error: {given} is not a file")
        return given.resolve()
    call("cargo", "build", "--release", "--package", "anygpu")
    return REPOSITORY / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / "anygpu"
