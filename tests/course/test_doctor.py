"""`acm-lite doctor`."""

import json
import sys

import pytest
from click.testing import CliRunner
from packaging.requirements import Requirement
from running import run_python

from acm_lite.cli import main
from acm_lite.course import diagnostics


@pytest.fixture(autouse=True)
def isolate_configuration(tmp_path, monkeypatch):
    monkeypatch.setenv("ACM_LITE_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("JUPYTER_CONFIG_PATH", str(tmp_path / "config"))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))


def run_doctor():
    result = CliRunner().invoke(main, ["doctor"])
    return result.exit_code, " ".join(result.output.split())


def write_json(path, value):
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(value))


def test_working_installation_passes_without_data_or_optional_packages(tmp_path, monkeypatch):
    monkeypatch.setenv("ACM_LITE_DEVICE", "cpu")
    monkeypatch.setenv("ACM_LITE_PRECISION", "fp32")
    monkeypatch.setitem(sys.modules, "h5py", None)
    status, output = run_doctor()
    assert status == 0, output
    for expected in (
        "ok torch 2.",
        "ok device cpu",
        "ok precision fp32",
        f"warning data {tmp_path / 'data'}: no benchmark Remedy:",
        "warning h5py no MATLAB 7.3 input",
        "ok widgets",
        "ok kernel",
    ):
        assert expected in output


@pytest.mark.parametrize("variable", ["ACM_LITE_DEVICE", "ACM_LITE_PRECISION"])
def test_invalid_environment_variable_is_named(variable, monkeypatch):
    monkeypatch.setenv(variable, "cuda:77")
    status, output = run_doctor()
    assert status == 1 and f"error device expected {variable}" in output


def test_outdated_package_is_an_error(monkeypatch):
    monkeypatch.setattr(diagnostics, "list_requirements", lambda: [Requirement("numpy>=99")])
    status, output = run_doctor()
    assert status == 1 and 'Remedy: run `pip install "numpy>=99"`' in output


def test_torch_that_fails_to_import_is_reported_without_a_traceback(tmp_path):
    (tmp_path / "torch.py").write_text("raise OSError('libtorch.so: cannot open')")
    process = run_python("-m", "acm_lite", "doctor", cwd=tmp_path)
    assert process.returncode == 1 and "Traceback" not in process.stderr
    assert "libtorch.so: cannot open" in process.stdout and "Remedy: reinstall" in process.stdout


def test_disabled_widget_extension_is_an_error(tmp_path):
    page_config = {"disabledExtensions": {diagnostics.WIDGET_EXTENSION: True}}
    write_json(tmp_path / "config/labconfig/page_config.json", page_config)
    [finding] = diagnostics.check_widgets()
    assert finding.status == "error" and "labextension enable" in finding.remedy


def test_widget_extension_of_another_major_version_is_an_error(monkeypatch):
    monkeypatch.setattr("ipywidgets.__version__", "7.7.1")
    [finding] = diagnostics.check_widgets()
    assert finding.status == "error" and "ipywidgets 7.7.1" in finding.detail


def test_kernel_of_another_environment_is_a_warning(tmp_path):
    spec = {"argv": [str(tmp_path / "other/python")], "display_name": "Python 3"}
    write_json(tmp_path / "jupyter/kernels/python3/kernel.json", spec)
    [finding] = diagnostics.check_kernel()
    assert finding.status == "warning" and str(tmp_path / "other") in finding.detail
