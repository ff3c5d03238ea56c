"""Runs the benchmark and prints its tables as Markdown."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean

from conformance.clients.debian import GGML, ggml_environment
from conformance.clients.python import Triton
from conformance.table import print_table
from conformance.workspace import CACHE, REPOSITORY, apt_install, build_anygpu, conda_install, hipcc, installed, make

from . import clients, starting, translation

SOURCES = REPOSITORY / "bench"
PROGRAMS = REPOSITORY / "target" / "bench"
CORES = sorted(os.sched_getaffinity(0))
BASIC_KERNELS = ("saxpy", "mandelbrot", "reduce", "sgemm")
#: From here on, the kernels are those of client_kernels.h.
FIRST_CLIENT_KERNEL = 14
BASELINE_ROUNDS = 3
TARGETS = [f"--offload-arch={target}" for target in ("gfx942", "gfx1100")]
# The host's flags serve the C loops. Without errno, sqrt vectorises.
HOST_FLAGS = ("-march=native", "-fno-math-errno", "-fno-strict-aliasing")
#: Gives at once the code that a program has once it has run for a while.
STEADY = {"ANYGPU_EFFORT": "full"}


@dataclass(frozen=True)
class Timing:
    kernel_ms: float
    loop_ms: float


Timings = dict[str, Timing]


def pinned(command: Sequence[str | Path], cores: int = 1, environment: Mapping[str, str] = {}) -> str:
    """Runs a command on the last few cores and gives what it printed."""
    chosen = ",".join(map(str, CORES[-cores:]))
    return subprocess.check_output(
        ["taskset", "--cpu-list", chosen, *command], cwd=SOURCES, env={**os.environ, **environment}, text=True
    )


def parse(output: str) -> Timings:
    rows = (line.split() for line in output.splitlines() if not line.startswith("#"))
    return {name: Timing(float(kernel), float(loop)) for name, kernel, loop in rows}


@dataclass(frozen=True)
class Benchmark:
    anygpu: Path
    gpus: list[str]
    kernel_names: list[str]
    with_peer: bool

    def under(self, gpu: str, *command: str | Path) -> list[str | Path]:
        return [self.anygpu, "run", "--gpu", gpu, "--", *command]

    def time_kernels(
        self, gpu: str, names: Sequence[str], cores: int = 1, environment: Mapping[str, str] = {}
    ) -> Timings:
        host_flags = [word for flag in HOST_FLAGS for word in ("-Xarch_host", flag)]
        program = hipcc(SOURCES / "kernels.hip", PROGRAMS, "-O3", *TARGETS, *host_flags)
        return parse(pinned(self.under(gpu, program, *names), cores, {**STEADY, **environment}))

    def time_peer(self) -> Timings:
        """Each kernel's best time under Debian's PoCL and, where micromamba is at hand, conda-forge's."""
        apt_install("clang-22", "pocl-opencl-icd", "ocl-icd-opencl-dev")
        source = SOURCES / "peer.cpp"
        program = make(PROGRAMS / "peer", SOURCES, ["clang++-22", "-O3", *HOST_FLAGS, source, "-lOpenCL"])
        installs = [{"OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd"}]
        if shutil.which("micromamba"):
            root = installed(CACHE / "pocl", "7.1", lambda folder: conda_install(folder, "pocl-cpu=7.1"))
            installs.append({"OCL_ICD_VENDORS": f"{root}/etc/OpenCL/vendors", "LD_LIBRARY_PATH": f"{root}/lib"})
        one_thread = {"POCL_MAX_PTHREAD_COUNT": "1", "POCL_CPU_MAX_CU_COUNT": "1"}
        runs = []
        for install in installs:
            output = pinned([program, *self.kernel_names], 1, install | one_thread)
            print(output.splitlines()[0].removeprefix("# "))
            runs.append(parse(output))
        print()
        return {name: min((run[name] for run in runs), key=lambda timing: timing.kernel_ms) for name in runs[0]}

    def kernels(self) -> None:
        columns = {gpu: self.time_kernels(gpu, self.kernel_names) for gpu in self.gpus}
        if self.with_peer:
            columns["PoCL"] = self.time_peer()
        loops = {name: min(column[name].loop_ms for column in columns.values()) for name in columns[self.gpus[0]]}
        if unknown := set(self.kernel_names) - set(loops):
            sys.exit(f"error: no kernel is called {', '.join(sorted(unknown))}")

        def ratios(names: Sequence[str]) -> list[float]:
            return [geometric_mean(times[name].kernel_ms / loops[name] for name in names) for times in columns.values()]

        rows: list[list[str | float]] = [[name, loop, *ratios([name])] for name, loop in loops.items()]
        if added := list(loops)[FIRST_CLIENT_KERNEL:]:
            rows.append(["geometric mean, the first 14", "", *ratios(list(loops)[:FIRST_CLIENT_KERNEL])])
            rows.append(["geometric mean, the others", "", *ratios(added)])
        overall = ratios(list(loops))
        rows.append(["geometric mean, all", "", *overall])
        if self.with_peer:
            rows.append(["times as fast as PoCL", "", *(overall[-1] / ratio for ratio in overall)])
        early = [self.early_ratios(gpu, loops) for gpu in self.gpus]
        blanks = [""] * self.with_peer
        rows.append(["in a first run: geometric mean", "", *map(geometric_mean, early), *blanks])
        rows.append(["in a first run: worst", "", *map(max, early), *blanks])
        print("Kernel time on one core, as a multiple of the C loop's:\n")
        print_table(["kernel", "C loop, ms", *columns], rows)

    def early_ratios(self, gpu: str, loops: Mapping[str, float]) -> list[float]:
        """With default settings and an empty cache, where few kernels run for long enough to be tailored."""
        with tempfile.TemporaryDirectory() as cache:
            times = self.time_kernels(gpu, self.kernel_names, 1, {"ANYGPU_EFFORT": "", "XDG_CACHE_HOME": cache})
        return [times[name].kernel_ms / loop for name, loop in loops.items()]

    def per_gpu(self, title: str, measure: Callable[[str], dict[str, str | float]]) -> None:
        columns = [measure(gpu) for gpu in self.gpus]
        print_table([title, *self.gpus], ([label, *(column[label] for column in columns)] for label in columns[0]))

    def overheads(self) -> None:
        program = hipcc(SOURCES / "overheads.hip", PROGRAMS, *TARGETS)

        def measure(gpu: str) -> dict[str, str | float]:
            with tempfile.TemporaryDirectory() as cache:

                def run(launches: int) -> tuple[float, list[str]]:
                    start = time.perf_counter()
                    output = pinned(self.under(gpu, program, str(launches)), len(CORES), {"XDG_CACHE_HOME": cache})
                    return 1000 * (time.perf_counter() - start), output.split()

                cold_ms, _ = run(1)
                warm_ms, (_, _, llvm) = min(run(1) for _ in range(7))
                (_, (launch_us, few_kib, _)), (_, (_, many_kib, _)) = run(100_000), run(1_000_000)
            return {
                "empty launch, amortised over 100,000, µs": float(launch_us),
                "small program, cold cache, ms": cold_ms,
                "small program, warm cache, ms": warm_ms,
                "LLVM loaded with a warm cache": "yes" if llvm == "1" else "no",
                "peak memory after 100,000 launches, MiB": int(few_kib) / 1024,
                "peak memory after 1,000,000 launches, MiB": int(many_kib) / 1024,
            }

        self.per_gpu("overheads", measure)

    def starting(self) -> None:
        def measure(gpu: str) -> dict[str, str | float]:
            results = starting.measure(self.under(gpu), SOURCES / "starting.hip", PROGRAMS, TARGETS)
            interpreted, compiled = (
                self.time_kernels(gpu, BASIC_KERNELS, 1, {"ANYGPU_EFFORT": effort}) for effort in ("quick", "full")
            )
            for name in compiled:
                results[f"{name} interpreted, times as long"] = interpreted[name].kernel_ms / compiled[name].kernel_ms
            return results

        self.per_gpu("with an empty cache", measure)

    def against(self, baseline: Path) -> None:
        """The two take turns, so that a change in the host's load meets both. Each starts with an empty cache."""
        builds = (self, replace(self, anygpu=baseline))

        def measure(gpu: str) -> dict[str, str | float]:
            with tempfile.TemporaryDirectory() as cache:
                runs = [
                    [build.time_kernels(gpu, self.kernel_names, 1, {"XDG_CACHE_HOME": cache}) for build in builds]
                    for _ in range(BASELINE_ROUNDS)
                ]
            ratios = {
                name: min(ours[name].kernel_ms for ours, _ in runs) / min(theirs[name].kernel_ms for _, theirs in runs)
                for name in runs[0][0]
            }
            return {**ratios, "geometric mean": geometric_mean(ratios.values())}

        self.per_gpu("kernel time over the baseline's", measure)

    def scaling(self) -> None:
        def measure(gpu: str) -> dict[str, str | float]:
            results: dict[str, str | float] = {}
            if len(CORES) > 1:
                one, two = (self.time_kernels(gpu, ["mandelbrot", "sgemm"], cores) for cores in (1, 2))
                for name in one:
                    results[f"{name} on two cores, times as fast as on one"] = one[name].kernel_ms / two[name].kernel_ms
            if "avx512bw" in cpu_field("flags"):
                wide, narrow = (
                    self.time_kernels(gpu, self.kernel_names, 1, {"ANYGPU_CPU": path}) for path in ("avx512", "avx2")
                )
                slowdowns = {name: narrow[name].kernel_ms / wide[name].kernel_ms for name in wide}
                results["AVX2's time over AVX-512's, geometric mean"] = geometric_mean(slowdowns.values())
                worst = max(slowdowns, key=slowdowns.__getitem__)
                results["AVX2's time over AVX-512's, worst"] = f"{slowdowns[worst]:.2f} ({worst})"
            return results

        self.per_gpu("scaling", measure)

    def checking(self) -> None:
        def measure(gpu: str) -> dict[str, str | float]:
            plain = self.time_kernels(gpu, self.kernel_names)
            groups = {"the first 14": list(plain)[:FIRST_CLIENT_KERNEL], "all": list(plain)}
            results: dict[str, str | float] = {}
            for flag, checks in (("--check=bounds", "bounds"), ("--check", "default")):
                checked = self.time_kernels(gpu, self.kernel_names, 1, {"ANYGPU_CHECK": checks})
                ratios = {name: checked[name].kernel_ms / plain[name].kernel_ms for name in plain}
                for group, names in groups.items():
                    worst = max(names, key=ratios.__getitem__)
                    results[f"`{flag}`, {group}: geometric mean"] = geometric_mean(ratios[name] for name in names)
                    results[f"`{flag}`, {group}: worst"] = f"{ratios[worst]:.2f} ({worst})"
            return results

        self.per_gpu("time over the unchecked run's", measure)

    def matmul(self) -> None:
        triton = Triton()
        triton.install()

        def measure(gpu: str) -> dict[str, str | float]:
            command = self.under(gpu, triton.python, "-m", "bench.triton_matmul")
            environment = triton.environment() | STEADY | {"OPENBLAS_NUM_THREADS": "1"}
            ours, blas = map(float, pinned(command, 1, environment).split())
            return {"Triton fp16, ms": ours, "OpenBLAS sgemm, ms": blas, "ratio": ours / blas}

        self.per_gpu("1024³ matrix product on one core", measure)

    def sgemm(self) -> None:
        GGML.install()
        program = GGML.compile("rocblas_sgemm", "librocblas.so.4", "openblas-serial/libopenblas.so.0", folder=SOURCES)

        def measure(gpu: str) -> dict[str, str | float]:
            ours, blas = map(
                float, pinned(self.under(gpu, *GGML.start(program)), 1, ggml_environment() | STEADY).split()
            )
            return {"rocBLAS sgemm, ms": ours, "OpenBLAS sgemm, ms": blas, "ratio": ours / blas}

        # Debian's rocBLAS has no kernels for gfx942.
        replace(self, gpus=[gpu.replace("mi300x", "mi210") for gpu in self.gpus]).per_gpu("rocBLAS, 1024³", measure)

    def llama(self) -> None:
        clients.llama(["env", *map("=".join, STEADY.items()), *self.under(clients.GPU)])

    def jax(self) -> None:
        clients.jax(self.under)

    def translation(self) -> None:
        targets = ("--offload-arch=gfx1100", "--offload-arch=gfx90a")
        translation.report(
            self.anygpu, hipcc(SOURCES / "long.hip", PROGRAMS, "-O3", *targets, "--cuda-device-only", "-c")
        )

    def clients(self) -> None:
        clients.cold_and_warm(self.under)


def cpu_field(name: str) -> str:
    found = re.search(rf"^{name}\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else "unknown"


def main() -> None:
    parts = ["kernels", "starting", "overheads", "scaling", "checking", "matmul", "sgemm", "llama", "jax"]
    parts += ["translation", "clients"]
    parser = argparse.ArgumentParser("bench/run", description=__doc__)
    parser.add_argument("kernel", nargs="*", help="time only these kernels, and only the first part unless told")
    parser.add_argument("--part", action="append", choices=parts, help="run only this part; may be repeated")
    parser.add_argument("--gpu", action="append", choices=["rx7900xtx", "mi300x"], help="default: both")
    parser.add_argument("--no-peer", action="store_true", help="leave PoCL out")
    parser.add_argument("--anygpu", type=Path, help="the binary to time (default: build it for release)")
    parser.add_argument("--baseline", type=Path, help="time only the kernels, as multiples of this other binary's")
    arguments = parser.parse_args()

    gpus = arguments.gpu or ["rx7900xtx", "mi300x"]
    benchmark = Benchmark(build_anygpu(arguments.anygpu), gpus, arguments.kernel, not arguments.no_peer)
    print(f"{cpu_field('model name')} (family {cpu_field('cpu family')}, model {cpu_field('model')})\n")
    try:
        if arguments.baseline:
            return benchmark.against(build_anygpu(arguments.baseline))
        for part in arguments.part or (parts[:1] if arguments.kernel else parts):
            getattr(benchmark, part)()
    except subprocess.CalledProcessError as error:
        sys.exit(f"error: {' '.join(map(str, error.cmd))} failed")


main()
