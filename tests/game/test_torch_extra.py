import subprocess
import sys

import pytest

import gametools as gt


def test_the_core_never_imports_pytorch():
    script = (
        "import sys, gametools as gt, gametools.cli.app; [getattr(gt, name) for name in gt.__all__]; "
        "gt.load('diabetes'); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_without_pytorch_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(gt.InputError, match="'torch' extra"):
        gt.TorchModel(None, None)
