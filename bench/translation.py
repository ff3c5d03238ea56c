"""Times full translation: of a sample of llama.cpp's kernels, of its costliest kinds, and of one very long kernel."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from conformance.client import Command
from conformance.clients import CLIENTS
from conformance.table import print_table

from .clients import measure

SAMPLE_SIZE = 30
GPUS = ("rx7900xtx", "mi210")
KERNELS = {
    "matrix × vector": "mul_mat_vec_q<(ggml_type)8, 1, true, false, false>",
    "matrix × matrix": "mul_mat_q<(ggml_type)8, 32, true,",
    "attention": "flash_attn_tile<256, 256, 32, 1, true>",
}


def report(anygpu: Path, long_kernels: Path) -> None:
    client = CLIENTS["llama-models"]
    client.install()
    library = client.folder() / "libggml-hip.so"

    def each_instruction(file: Path, gpu: str, kernels: Sequence[str]) -> list[str | float]:
        command: Command = [anygpu, "translate", file, "--gpu", gpu, *(f"--kernel={name}" for name in kernels)]
        count = len(re.findall(r"^ *[0-9a-f]+  ", client.output([*command, "--emit", "asm"]), re.MULTILINE))
        with tempfile.TemporaryDirectory() as cache:
            # The second run only reads the file.
            cold, warm = (
                measure(client, [*command, "--block", "32,8"], client.folder(), {"XDG_CACHE_HOME": cache})
                for _ in range(2)
            )
        return [str(count), 1000 * (cold.user_seconds - warm.user_seconds) / count]

    # The library registers each kernel by a string.
    names = sorted(set(re.findall(r" (_Z\w+)$", client.output(["readelf", "-p", ".rodata", library]), re.MULTILINE)))
    sample = [names[len(names) * index // SAMPLE_SIZE] for index in range(SAMPLE_SIZE)]
    cases = {
        f"{SAMPLE_SIZE} of llama.cpp's {len(names):,} kernels": (library, sample),
        **{f"its {name}": (library, [text]) for name, text in KERNELS.items()},
        **{f"an unrolled loop of {steps:,} steps": (long_kernels, [f"unrolled<{steps}>"]) for steps in (100, 1000)},
    }
    print_table(
        ["translated in full", "wave32 instructions", "ms each", "wave64 instructions", "ms each"],
        (
            [label, *(cell for gpu in GPUS for cell in each_instruction(file, gpu, kernels))]
            for label, (file, kernels) in cases.items()
        ),
    )
