"""The doctor and the guard against a real NVIDIA card. They need nvidia-smi, nvcc and PyTorch."""

import os
import shutil
import subprocess
import sys

import pytest

import anygpu
from anygpu import Verdict


@pytest.fixture(autouse=True)
def card():
    if not (shutil.which("nvidia-smi") and shutil.which("nvcc")):
        give_up = pytest.fail if os.environ.get("E2E_NEEDS_CARD") else pytest.skip
        give_up("this test needs an NVIDIA card, with nvidia-smi and nvcc")


PROGRAM = """
#include <cstdio>
__global__ void mark(int* out) { *out = 7; }
int main() {
  int *device, host = 0;
  cudaMalloc(&device, sizeof host);
  mark<<<1, 1>>>(device);
  puts(cudaGetErrorName(cudaGetLastError()));
  cudaMemcpy(&host, device, sizeof host, cudaMemcpyDeviceToHost);
  return host != 7;
}
"""
GENCODES = [
    *(f"arch=compute_{n},code=sm_{n}" for n in ["75", "80", "86", "89", "90", "90a", "100", "100f", "120"]),
    *(f"arch=compute_{n},code=compute_{n}" for n in ["75", "89", "90", "90a", "100", "120a"]),
    "arch=compute_80,code=[sm_80,compute_80]",
    "arch=compute_80,code=[sm_90,compute_80]",
]


def test_the_probe_agrees_with_nvidia_smi():
    query = ["nvidia-smi", "--query-gpu=name,compute_cap,memory.total,driver_version,uuid", "--format=csv,noheader"]
    rows = [line.split(", ") for line in subprocess.check_output(query, text=True).splitlines()]
    report = anygpu.doctor(code="compute_75")
    capture = subprocess.check_output([sys.executable, "-m", "anygpu", "capture"], text=True)
    for device, (name, capability, memory, driver, uuid) in zip(report.devices, rows, strict=True):
        assert (device.name, device.target) == (name, "sm_" + capability.replace(".", ""))
        assert (f"{device.memory.total_bytes >> 20} MiB", report.nvidia_driver) == (memory, driver)
        assert uuid.removeprefix("GPU-") in capture


@pytest.mark.parametrize("gencode", GENCODES)
def test_the_verdict_is_what_happens_at_launch(gencode, tmp_path, monkeypatch):
    (tmp_path / "app.cu").write_text(PROGRAM)
    subprocess.run(["nvcc", "-gencode", gencode, "app.cu", "-o", "app"], cwd=tmp_path, check=True)
    verdict = anygpu.doctor(tmp_path / "app").devices[0].verdict
    monkeypatch.setenv("CUDA_CACHE_DISABLE", "1")
    launch = subprocess.run([tmp_path / "app"], capture_output=True, text=True, check=False)
    monkeypatch.setenv("CUDA_DISABLE_PTX_JIT", "1")
    without_ptx = subprocess.run([tmp_path / "app"], capture_output=True, check=False)
    print(gencode, launch.stdout.strip(), verdict.value)
    if launch.returncode:
        assert (verdict, launch.stdout) == (Verdict.DOES_NOT_RUN, "cudaErrorNoKernelImageForDevice\n")
    else:
        assert verdict is (Verdict.RUNS_AFTER_PTX_COMPILE if without_ptx.returncode else Verdict.RUNS_NATIVELY)


def test_guard_makes_torch_refuse():
    torch = pytest.importorskip("torch")
    total = torch.cuda.get_device_properties(0).total_memory
    anygpu.guard(0.05)
    torch.empty(int(total * 0.04), dtype=torch.uint8, device="cuda")
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(int(total * 0.06), dtype=torch.uint8, device="cuda")
    assert anygpu.guard()[0].fraction == 0.90
    torch.empty(int(total * 0.06), dtype=torch.uint8, device="cuda")
