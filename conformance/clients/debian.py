"""Packages of a newer Debian, unpacked with their dependencies and started by their own loader."""

import platform
from dataclasses import dataclass
from pathlib import Path

from ..client import BUILT, INSTALLS, PROGRAMS, Command
from ..workspace import SCRIPTS, call, installed, make

TRIPLE = f"{platform.machine()}-linux-gnu"


@dataclass(frozen=True)
class Unpacked:
    name: str
    suite: str
    packages: tuple[str, ...]

    @property
    def root(self) -> Path:
        return INSTALLS / self.name

    @property
    def libraries(self) -> Path:
        return self.root / "usr" / "lib" / TRIPLE

    def install(self) -> None:
        installed(
            self.root,
            " ".join((self.suite, *self.packages)),
            lambda root: call(SCRIPTS / "debian-unpack", "--with-dependencies", self.suite, root, *self.packages),
        )

    def start(self, program: Path) -> Command:
        loader = next(self.libraries.glob("ld-linux*"))
        folders = (self.libraries / folder for folder in ("", "openblas-serial", "llama"))
        return [loader, "--library-path", ":".join(map(str, folders)), program]

    def compile(self, name: str, *libraries: str) -> Path:
        """Builds one of our programs against these libraries. Their headers come last, after the system's C library."""
        flags = ["-std=c++17", "-O1", f"-idirafter{self.root}/usr/include", "-Wl,--allow-shlib-undefined"]
        linked = [self.libraries / library for library in libraries]
        return make(BUILT / name, PROGRAMS, ["c++", *flags, PROGRAMS / f"{name}.cpp", *linked])


#: llama.cpp stands on rocBLAS, which takes 4 GB, so they share a folder.
GGML = Unpacked(
    "ggml",
    "sid",
    (
        "llama.cpp-tests",
        "llama.cpp-tools",
        "libllama-dev",
        "libggml0-backend-hip",
        "librocblas4",
        "libopenblas0-serial",
    ),
)


def ggml_environment() -> dict[str, str]:
    return {"ROCBLAS_TENSILE_LIBPATH": str(next(GGML.libraries.glob("rocblas/*/library")))}
