import pytest

import anygpu


@pytest.mark.parametrize(
    ("code", "cuda", "devices"),
    [
        (50, "12.6", [50, 52]),
        (80, "12.6", [80, 86, 89]),
        (80, "13.10", [80, 86, 87, 89]),
        (87, "13.2", [87]),
        (100, "13.0", [100, 103]),
        (110, "13.0", [101, 110]),
    ],
)
def test_the_devices_that_code_covers(code, cuda, devices):
    known = [50, 52, 53, 60, 70, 75, 80, 86, 87, 89, 90, 100, 101, 103, 110, 120]
    assert [device for device in known if anygpu.code_compatible_with_device(device, code, cuda)] == devices


def test_unknown_code_warns():
    with pytest.warns(UserWarning, match=r"unknown compute capability 13\.0"):
        assert anygpu.code_compatible_with_device(131, 130, "13.0")


def test_a_warning_for_each_uncovered_device():
    devices = [("A100", (8, 0)), ("Tesla V100", (7, 0))]
    [warning] = anygpu.capability_warnings(devices, ["sm_80", "sm_87", "compute_120"], "13.0", "2.11.0+cu130", "AMD64")
    assert warning.splitlines()[0] == "Found GPU1 Tesla V100 which is of compute capability (CC) 7.0."
    assert warning.splitlines()[2:] == [
        "- 8.0 which supports hardware CC >=8.0,<9.0 except {8.7}",
        "- 8.7 which supports hardware CC {8.7}",
        "- 12.0 which supports hardware CC >=12.0,<13.0",
        "For CUDA 12.6 use pip install torch==2.11.0+cu126 --index-url https://download.pytorch.org/whl/cu126",
    ]
    assert anygpu.capability_warnings(devices, ["gfx1100"], None, "2.11.0+rocm7.2") == []


def test_an_orin_is_told_the_build_that_accepts_it():
    [warning] = anygpu.capability_warnings([("Orin", (8, 7))], ["sm_80"], "13.0", "2.14.0.dev1", "aarch64")
    assert "whl/nightly/cu132" in warning
    assert "cu130" not in warning


def test_no_build_covers_the_device():
    releases = {"12.6": {"x86_64": {70}}}
    [warning] = anygpu.capability_warnings([("K80", (3, 7))], ["sm_80"], "12.6", "2.14.0", "x86_64", releases)
    assert "No published PyTorch CUDA builds for release 2.14.0" in warning
