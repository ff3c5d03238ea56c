"""The package's interface as commit 8957556 had it. Parameters and fields may be added at the end."""

import dataclasses
import inspect

import pytest

import anygpu

FUNCTIONS = {
    "code_compatible_with_device": "device_cc, code_cc, cuda_version=None",
    "capability_warnings": "devices, arch_list, cuda_version, torch_version, host_arch=None, releases=None",
    "doctor": "*paths, gpu=None, code=None, cuda=None, reserve=None",
    "classify_unified_memory": "props",
    "memory_budget": "props, platform=None, reserve=None, *, fraction=None, host_memory=None",
    "guard": "fraction=None, *, reserve=None",
}
FIELDS = {
    "Budget": "unified fraction bytes hint",
    "Group": "code count",
    "File": "path required code groups",
    "Package": "name version cuda rocm decides files",
    "Gap": "path required missing total",
    "PackageVerdict": "package verdict gaps",
    "Fix": "text command workaround",
    "Memory": "kind fraction total_bytes budget_bytes available_bytes hint",
    "Device": "index ordinal name target reported_target verdict reason packages fixes notes memory",
    "HiddenDevice": "index name target variable value",
    "Problem": "cause fix",
    "Report": "ok environment packages nvidia_driver devices hidden problems notes text",
}
VERDICTS = "no_gpu_code runs_natively runs_after_ptx_compile unknown runs_by_override runs_in_part does_not_run"


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_takes_what_it_took(name):
    old = list(inspect.signature(eval(f"lambda {FUNCTIONS[name]}: None")).parameters.values())
    new = inspect.signature(getattr(anygpu, name)).parameters.values()
    new = [parameter.replace(annotation=parameter.empty) for parameter in new]
    assert new[: len(old)] == old
    assert all(added.default is not added.empty for added in new[len(old) :])


@pytest.mark.parametrize("name", FIELDS)
def test_a_class_has_the_fields_that_it_had(name):
    old = FIELDS[name].split()
    new = dataclasses.fields(anygpu.Budget if name == "Budget" else getattr(anygpu.report, name))
    assert [field.name for field in new[: len(old)]] == old


def test_the_verdicts_keep_their_names_and_values():
    assert [anygpu.Verdict[value.upper()].value for value in VERDICTS.split()] == VERDICTS.split()
