import pytest


@pytest.fixture(autouse=True)
def no_masks(monkeypatch):
    for name in ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION"]:
        monkeypatch.delenv(name, raising=False)
