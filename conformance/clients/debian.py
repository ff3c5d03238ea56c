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
    #: Packages of headers. Their dependencies, which are whole compilers, are left out.
    headers: tuple[str, ...] = ()

    @property
    def root(self) -> Path:
        return INSTALLS / self.name

    @property
    def libraries(self) -> Path:
        return self.root / "usr" / "lib" / TRIPLE

    def install(self) -> None:
        installed(self.root, " ".join((self.suite, *self.packages, *self.headers)), self.fill)

    def fill(self, root: Path) -> None:
        call(SCRIPTS / "debian-unpack", "--with-dependencies", self.suite, root, *self.packages)
        if self.headers:
            call(SCRIPTS / "debian-unpack", self.suite, root, *self.headers)

    def start(self, program: Path) -> Command:
        loader = next(self.libraries.glob("ld-linux*"))
        folders = (self.libraries / folder for folder in ("", "openblas-serial", "llama", "../llvm-19/lib"))
        return [loader, "--library-path", ":".join(map(str, folders)), program]

    def compile(self, name: str, *libraries: str, folder: Path = PROGRAMS) -> Path:
        """Builds one of our programs against these libraries. Their headers come last, after the system's C library."""
        headers = ["-D__HIP_PLATFORM_AMD__", f"-idirafter{self.root}/usr/include"]
        flags = ["-std=c++17", "-O1", *headers, "-Wl,--allow-shlib-undefined"]
        linked = [self.libraries / library for library in libraries]
        return make(BUILT / name, folder, ["c++", *flags, folder / f"{name}.cpp", *linked])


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


def words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


#: ROCm 7.2's libraries, as a framework expects to find them installed.
ROCM = Unpacked(
    "rocm",
    "experimental",
    words("""
        librccl1 librccl1-tests libmiopen1 libhipblaslt1 librocblas5 libhipblas3 librocsparse1 libhipsparse4
        librocsolver0 libhipsolver1 librocfft0 libhipfft0 librocrand1 libhiprand1 libhiprtc7 libhiprtc-builtins7
        librocm-core1 librocprofiler-register-0 libroctx64-4 rocm-device-libs-22
    """),
    headers=words("""
        libamdhip64-dev librccl-dev libmiopen-dev libhipblaslt-dev librocblas-dev libhipblas-dev libhipblas-common-dev
        librocsparse-dev libhipsparse-dev librocsolver-dev libhipsolver-dev librocfft-dev libhipfft-dev librocrand-dev
        libhiprand-dev librocprim-dev libhipcub-dev librocthrust-dev librocm-core-dev libroctx-dev libhsa-runtime-dev
    """),
)


def rocm_environment() -> dict[str, str]:
    """Where the libraries' kernels are. They would look under /usr."""
    return {
        "ROCBLAS_TENSILE_LIBPATH": str(next(ROCM.libraries.glob("rocblas/*/library"))),
        "HIPBLASLT_TENSILE_LIBPATH": str(next(ROCM.libraries.glob("hipblaslt/**/library"))),
    }


class WithHip(Unpacked):
    """Has AMD's own runtime too, which no package's dependencies bring."""

    def fill(self, root: Path) -> None:
        super().fill(root)
        call(SCRIPTS / "debian-unpack", "sid", root, "libamdhip64-6")
        call(SCRIPTS / "debian-unpack", "experimental", root, "libamdhip64-7")

    def linked(self, version: int) -> Path:
        """A `libamdhip64.so`, as AMD's package of headers has. Triton and `hipGetProcAddress` load that name."""
        link = BUILT / f"amd-hip-{version}" / "libamdhip64.so"
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(self.libraries / f"libamdhip64.so.{version}")
        return link

    def serve(self, command: Command, version: int) -> Command:
        """Lets a command find these libraries. One that `start` made keeps its loader, and its own libraries first."""
        has_loader = command[1:2] == ["--library-path"]
        loader, option, folders, *rest = command if has_loader else [*self.start(Path(command[0])), *command[1:]]
        return [loader, option, f"{folders}:{self.libraries}:{self.linked(version).parent}", *rest]


#: HIP 6.4 and 7.2, for `--hip system`. They build their own kernels with comgr.
AMD_HIP = WithHip("amd-hip", "experimental", ("libamd-comgr3", "libnuma1"))
