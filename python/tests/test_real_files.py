"""The doctor against the vendors' own tools, on real software. These fetch 4 GB: `pytest -m downloads`."""

import os
import re
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import pytest

import anygpu
from anygpu import Verdict

pytestmark = pytest.mark.downloads
SCRIPTS = Path(__file__).parents[2] / "scripts"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "anygpu-dev/doctor")


def output(*command):
    return subprocess.check_output(command, text=True)


def fetched(name, command):
    folder = CACHE / name
    if not folder.exists():
        partial = folder.with_name(f"{name}.partial")
        subprocess.run(command(partial), check=True)
        partial.rename(folder)
    return folder


def pip(*arguments):
    return lambda folder: [sys.executable, "-m", "pip", *arguments, folder]


@pytest.fixture(scope="module")
def torch_wheel():
    return next(fetched("torch", pip("download", "--no-deps", "torch==2.11.0", "--dest")).glob("*.whl"))


def test_verdicts_on_torch(torch_wheel):
    devices = anygpu.doctor(torch_wheel, gpu="rtx4090,rtx5090,Tesla V100").devices
    assert [device.verdict for device in devices] == [Verdict.RUNS_NATIVELY] * 2 + [Verdict.DOES_NOT_RUN]
    for gpu, build in [("Tesla V100", "torch==2.11.0+cu126"), ("strix-halo", "torch[device-gfx1151]")]:
        report = anygpu.doctor(torch_wheel, gpu=gpu)
        assert not report.ok
        assert build in report.devices[0].fixes[0].command


def test_torch_agrees_with_cuobjdump(torch_wheel, tmp_path):
    tools = fetched("cuobjdump", pip("install", "nvidia-cuda-cuobjdump==13.2.86", "--target"))
    found = {file.path: set(file.code) for file in anygpu.doctor(torch_wheel, gpu="h100").packages[0].files}
    with zipfile.ZipFile(torch_wheel) as wheel:
        for name in (name for name in wheel.namelist() if re.fullmatch(r"torch/lib/.*(cuda|nvshmem).*\.so", name)):
            command = [next(tools.rglob("cuobjdump")), "-lelf", "-lptx", wheel.extract(name, tmp_path)]
            listed = re.findall(
                r"\.sm_(\w+)\.(cubin|ptx)", subprocess.run(command, capture_output=True, text=True, check=False).stdout
            )
            assert found.pop(name, set()) == {("sm_" if kind == "cubin" else "compute_") + n for n, kind in listed}
    assert not found


def targets_by_llvm(file, scratch):
    """How many bundles of the file have each target."""
    if file.suffix not in (".co", ".hsaco"):
        (scratch / "lib.so").unlink(missing_ok=True)
        (scratch / "lib.so").symlink_to(file)
        listing = output("llvm-objdump-22", "--offloading", scratch / "lib.so")
    elif file.read_bytes().startswith(b"\x7fELF"):
        flags = re.search(r"Flags: +\w+, (.*)", output("llvm-readelf-22", "--file-header", file))[1].split(", ")
        return Counter([":".join([flags[0], *sorted(flag for flag in flags[1:] if flag[-1] in "+-")])])
    else:
        listing = output("clang-offload-bundler-22", "--list", "--type=o", f"--input={file}")
    return Counter(re.findall(r"amdgcn-amd-amdhsa--(\S+)", listing))


@pytest.mark.parametrize(("suite", "rocblas"), [("trixie", "librocblas0"), ("experimental", "librocblas5")])
def test_rocrand_and_rocblas_agree_with_llvm(suite, rocblas, tmp_path):
    output(SCRIPTS / "hipcc", "--version")
    root = fetched(suite, lambda folder: [SCRIPTS / "debian-unpack", suite, folder, "librocrand1", rocblas])
    files = [file for file in root.glob("usr/lib/**/*") if re.search(r"\.(so[.\d]+|co|hsaco)$", file.name)]
    files = [file for file in files if not file.is_symlink()]
    assert len(files) >= 2
    for file in files:
        [found] = anygpu.doctor(file, gpu="mi300x").packages[0].files
        counts = Counter(code for group in found.groups for code in group.code * group.count)
        assert counts == targets_by_llvm(file, tmp_path), file
