import dataclasses
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import anygpu
from anygpu import Verdict

SAMPLES = Path(__file__).parents[2] / "crates/binary/tests/data"


def command(*arguments, **options):
    return subprocess.run([Path(sys.executable).with_name("anygpu"), *arguments], text=True, check=False, **options)


def doctor(*arguments):
    return command("doctor", *arguments, capture_output=True)


def test_the_report_is_typed_and_mirrors_the_command():
    arguments = ["--gpu", "rx7900xtx,gfx1031,a100", SAMPLES / "plain.hipfb"]
    report = anygpu.doctor(SAMPLES / "plain.hipfb", gpu="rx7900xtx,gfx1031,a100")
    assert report.devices[0].verdict is Verdict.RUNS_NATIVELY
    assert report.devices[1].packages[0].gaps[0].missing == 1
    assert str(report) == doctor(*arguments).stdout
    printed = json.loads(doctor("--json", *arguments).stdout)
    assert {**dataclasses.asdict(report), "version": 1, "text": ""} == {**printed, "text": ""}


@pytest.mark.parametrize(("code", "status"), [("['sm_80', 'sm_86']", 0), ("7.5+PTX", 0), ("sm_90", 1), ("sm_", 2)])
def test_exit_status(code, status):
    assert doctor("--gpu", "rtx4090", "--code", code).returncode == status


def test_bad_input_raises():
    with pytest.raises(ValueError, match="missing.whl"):
        anygpu.doctor(["missing.whl"], gpu="h100")


def test_a_list_may_be_a_list():
    assert anygpu.doctor(gpu="h100", code=["sm_80", "compute_80"]).devices[0].verdict is Verdict.RUNS_AFTER_PTX_COMPILE


def test_the_default_is_this_interpreters_packages():
    assert any(site.startswith(sys.prefix) for site in anygpu.doctor(gpu="h100").environment)


def test_progress_shows_only_on_a_terminal(tmp_path):
    pty = pytest.importorskip("pty")
    with zipfile.ZipFile(tmp_path / "a.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.write(SAMPLES / "sample.fatbin", "a/sample.fatbin")
    assert doctor("--gpu", "h100", tmp_path / "a.whl").stderr == ""
    screen, terminal = (open(end, "r+b", buffering=0) for end in pty.openpty())  # noqa: SIM115
    with screen, terminal:
        command("doctor", "--gpu", "h100", tmp_path / "a.whl", stderr=terminal)
        assert b"reading a.whl: 0%" in screen.read(1000)


def test_importing_is_light():
    script = "import sys, anygpu; print('torch' in sys.modules, 'LLVM' in open('/proc/self/maps').read())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False False\n"
