import sys
from types import SimpleNamespace as Props

import pytest

import anygpu

GIB = 1 << 30
APU = Props(name="AMD Radeon Graphics", gcnArchName="gfx1151", total_memory=128 * GIB)
CARD = Props(name="AMD Radeon RX 7900 XTX", gcnArchName="gfx1100", total_memory=24 * GIB, is_integrated=0)


@pytest.mark.parametrize(
    ("props", "expected"),
    [
        (Props(gcnArchName="gfx942:sramecc+:xnack-", is_integrated=1), ("gfx942", True)),
        (Props(gcnArchName=" :xnack-", arch_name="gfx1152"), ("gfx1152", True)),
        (Props(gcnArchName="gfx1201", name="Radeon 8060S"), ("gfx1201", False)),
        (Props(name="AMD Radeon(TM) 780M"), ("", True)),
        (Props(name="NVIDIA GeForce 840M"), ("", False)),
        (Props(name=None), ("", False)),
    ],
)
def test_classification(props, expected):
    assert anygpu.classify_unified_memory(props) == expected


def test_budgets():
    assert anygpu.memory_budget(CARD, "win32").fraction == 0.90
    assert anygpu.memory_budget(APU, "linux").fraction == 0.80
    assert anygpu.memory_budget(APU, "linux", host_memory=100 * GIB).bytes == 80 * GIB
    for reserve in [16 * GIB, "16 GB"]:
        assert anygpu.memory_budget(APU, "linux", reserve).bytes == 112 * GIB
    windows = anygpu.memory_budget(APU, "win32")
    assert windows.fraction == 1.0
    assert "Variable Graphics Memory" in windows.hint


@pytest.mark.parametrize("bad", [{"fraction": 0}, {"fraction": float("nan")}, {"reserve": -1}, {"reserve": "lots"}])
def test_bad_policies_are_refused(bad):
    with pytest.raises(ValueError):
        anygpu.memory_budget(APU, **bad)


def test_guard_limits_every_device(monkeypatch):
    limits = {}
    cuda = Props(
        device_count=lambda: 2,
        get_device_properties=[APU, CARD].__getitem__,
        set_per_process_memory_fraction=lambda fraction, device: limits.update({device: fraction}),
    )
    monkeypatch.setitem(sys.modules, "torch", Props(cuda=cuda))
    monkeypatch.setenv("ANYGPU_MACHINE", "strix-halo,rx7900xtx")
    anygpu.guard()
    assert limits == {0: 0.80, 1: 0.90}
    assert [budget.bytes for budget in anygpu.guard(0.5)] == [64 * GIB, 12 * GIB]
