"""Times real software: each client with a cold and a warm cache, and llama.cpp and JAX beside their CPU back ends."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from conformance.client import Client, Command
from conformance.clients import CLIENTS
from conformance.clients.debian import GGML
from conformance.clients.frameworks import Jax
from conformance.clients.llama import LlamaChat
from conformance.table import print_table

GPU = "rx7900xtx"
#: For each client, a suite whose first case is timed.
SUITES = {
    "triton": "numpy",
    "tinygrad": "numpy",
    "rocrand": "test_rocrand_xorwow_prng",
    "rocprim": "test_device_reduce",
    "rocblas": "sgemm",
    "hipblaslt": "f16",
    "llama-ops": "MUL_MAT",
    "llama-models": "logits",
}
#: Where it is not simply the first, a part of the case's name.
CASES = {"hipblaslt": "gelu_bias"}
OTHER_GPUS = {"hipblaslt": "mi210"}


@dataclass(frozen=True)
class Usage:
    seconds: float
    user_seconds: float
    peak_mib: float


def measure(client: Client, command: Command, folder: Path, environment: Mapping[str, str] = {}) -> Usage:
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    variables = {**os.environ, **client.environment(), **environment}
    child = subprocess.Popen(command, cwd=folder, env=variables, stdout=quiet, stderr=quiet)
    _, status, resources = os.wait4(child.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return Usage(time.perf_counter() - start, resources.ru_utime, resources.ru_maxrss / 1024)


def cold_and_warm(under: Callable[[str], Command]) -> None:
    rows: list[list[str | float]] = []
    for name, suite in SUITES.items():
        client, prefix = CLIENTS[name], under(OTHER_GPUS.get(name, GPU))
        client.install()
        case = next(case for case in client.suites(prefix)[suite] if CASES.get(name, "") in case)
        command = [*prefix, *client.command(suite, [case])]
        # Fills the client's own caches, so that only anygpu's is cold.
        measure(client, command, client.folder())
        with tempfile.TemporaryDirectory() as cache:
            runs = [measure(client, command, client.folder(), {"XDG_CACHE_HOME": cache}) for _ in range(2)]
        rows.append([name, *(run.seconds for run in runs)])
    print_table(["one case, start to exit", "cold, s", "warm, s"], rows)


def jax(under: Callable[[str], Command]) -> None:
    client = Jax()
    client.install()
    command = [*under("mi210"), *client.start_python(), "-m", "bench.jax_step"]
    # Autotuning would time hundreds of kernels, for minutes.
    command = ["env", "XLA_FLAGS=--xla_gpu_autotune_level=0", *command]
    ours, theirs = map(float, client.output(command).split())
    print_table(
        ["JAX", "anygpu, mi210", "its CPU back end", "ratio"], [["a training step, ms", ours, theirs, ours / theirs]]
    )


def llama(prefix: Command) -> None:
    client = LlamaChat()
    client.install()
    model = client.models / "Q8_0.gguf"
    program = GGML.start(GGML.root / "usr" / "bin" / "llama-bench")
    cores = str(len(os.sched_getaffinity(0)))

    def speeds(*options: str) -> list[float]:
        sizes = ["-p", "32", "-n", "8", "-r", "3", "-t", cores]
        results = json.loads(client.output([*prefix, *program, "-m", model, *sizes, "-o", "json", *options]))
        return [max(result["samples_ts"]) for result in results]

    ours, theirs = speeds("-ngl", "99"), speeds("-ngl", "0", "-dev", "none")
    rows = zip(("tokens a second, prompt of 32", "tokens a second, generating"), ours, theirs, strict=True)
    print_table(
        [f"llama.cpp on {cores} cores", f"anygpu, {GPU}", "its CPU back end", "ratio"],
        ([label, virtual, native, native / virtual] for label, virtual, native in rows),
    )

    with tempfile.TemporaryDirectory() as cpu_only:
        for backend in client.folder().glob("libggml-cpu*"):
            (Path(cpu_only) / backend.name).symlink_to(backend)
        idle, without = (
            min((measure(client, command, folder) for _ in range(3)), key=lambda usage: usage.seconds)
            for command, folder in (
                ([*prefix, *program, "--list-devices"], client.folder()),
                ([*program, "--list-devices"], Path(cpu_only)),
            )
        )
    print_table(
        ["llama.cpp, idle", "with its HIP back end", "without"],
        [["seconds", idle.seconds, without.seconds], ["peak memory, MiB", idle.peak_mib, without.peak_mib]],
    )
