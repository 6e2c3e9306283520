"""The checks of `acm-lite doctor`. Each imports what it tests, so an import error is a finding."""

import os
import platform
import shutil
import sys
from collections.abc import Callable, Iterator
from importlib import import_module, metadata
from pathlib import Path
from typing import Literal, NamedTuple

from acm_lite.course.dependencies import NOTEBOOK_TOOLS, get_installed_versions, list_requirements

# Package: the feature that is unavailable without it.
OPTIONAL_PACKAGES = {
    "av": "video input",
    "h5py": "MATLAB 7.3 input and .h5 export",
    "onnxscript": "ONNX export",
    "pillow-heif": "HEIC input",
}
WIDGET_EXTENSION = "@jupyter-widgets/jupyterlab-manager"
REINSTALL = "reinstall: delete .venv and run `python3 start.py`, or run `pip install .` in a clone"


class Finding(NamedTuple):
    """An "error" stops the lessons from running; a "warning" limits one feature."""

    status: Literal["ok", "warning", "error"]
    subject: str
    detail: str
    remedy: str = ""


def run_checks() -> Iterator[Finding]:
    yield Finding("ok", "acm-lite", metadata.version("acm-lite"))
    yield Finding("ok", "python", f"{platform.python_version()} ({sys.executable})")
    checks: dict[str, Callable[[], Iterator[Finding]]] = {
        "packages": check_required_packages,
        "optional": check_optional_packages,
        "device": check_device,
        "weights": check_weights,
        "data": check_data,
        "lessons": check_lessons,
        "widgets": check_widgets,
        "kernel": check_kernel,
    }
    for subject, check in checks.items():
        try:
            yield from check()
        except Exception as error:  # an incompatible binary can raise anything on import
            yield Finding("error", subject, format_error(error), REINSTALL)


def format_error(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def check_required_packages() -> Iterator[Finding]:
    versions = get_installed_versions()
    for requirement in list_requirements():
        name, version = requirement.name, versions.get(requirement.name)
        if name in OPTIONAL_PACKAGES:
            continue
        if version and requirement.specifier.contains(version, prereleases=True):
            yield Finding("ok", name, version)
            continue
        yield Finding(
            "warning" if name in NOTEBOOK_TOOLS else "error",
            name,
            f"expected {requirement.specifier}, got {version or 'none'}",
            f'run `pip install "{name}{requirement.specifier}"`',
        )


def check_optional_packages() -> Iterator[Finding]:
    for name, feature in OPTIONAL_PACKAGES.items():
        try:
            import_module(name.replace("-", "_"))
        except Exception as error:
            remedy = f"run `pip install --upgrade {name}`"
            if name == "h5py" and sys.version_info >= (3, 15):
                remedy = "use Python 3.14, for which h5py has a wheel: `python3.14 start.py`"
            yield Finding("warning", name, f"no {feature} ({format_error(error)})", remedy)
        else:
            yield Finding("ok", name, metadata.version(name))


def check_device() -> Iterator[Finding]:
    import torch

    from acm_lite.devices import PRECISIONS, select_device, select_dtype

    try:
        device = select_device()
        dtype = select_dtype(device)
    except ValueError as error:
        yield Finding("error", "device", str(error), "correct or unset that environment variable")
        return
    if device.type == "cuda":
        yield Finding("ok", "device", f"{device} ({torch.cuda.get_device_name(device)})")
    else:
        yield Finding("ok", "device", f"{device} ({os.process_cpu_count()} CPU cores)")
    yield Finding("ok", "precision", next(key for key in PRECISIONS if PRECISIONS[key] == dtype))
    if shutil.which("nvidia-smi") and not torch.cuda.is_available():
        remedy = (
            "unset CUDA_VISIBLE_DEVICES, or install a build of torch that matches the driver "
            "(https://pytorch.org/get-started/locally/)"
        )
        yield Finding("warning", "cuda", "an NVIDIA driver, but torch finds no GPU", remedy)


def check_weights() -> Iterator[Finding]:
    """Run the default model once on the selected device."""
    import torch

    from acm_lite import load_model
    from acm_lite.devices import select_device

    model = load_model("acm-lite")
    try:
        model.to(select_device()).predict(torch.zeros(3, 64, 64, dtype=torch.uint8))
    except (RuntimeError, ValueError) as error:
        remedy = "set ACM_LITE_DEVICE=cpu and ACM_LITE_PRECISION=fp32"
        yield Finding("error", "weights", f"inference failed ({format_error(error)})", remedy)
    else:
        yield Finding("ok", "weights", "acm-lite loads and runs")


def check_data() -> Iterator[Finding]:
    from acm_lite.data import DATASETS, load_dataset
    from acm_lite.data.files import DatasetNotFoundError, data_root

    root, names = data_root(), []
    for name in sorted(set(DATASETS) - {"synthetic", "folder"}):
        try:
            load_dataset(name, "train")
        except DatasetNotFoundError:
            continue
        except (OSError, ValueError) as error:
            yield Finding("warning", name, str(error), "copy or download that dataset again")
        else:
            names.append(name)
    if names:
        yield Finding("ok", "data", f"{root}: {', '.join(names)}")
    else:
        remedy = (
            "the lessons need none; to train on one, set ACM_LITE_DATA to its directory or run "
            "`python data_scripts/download.py NAME`"
        )
        yield Finding("warning", "data", f"{root}: no benchmark", remedy)


def check_lessons() -> Iterator[Finding]:
    from acm_lite.course.notebooks import list_lessons

    import_module("acm_lite.course.kit")  # as every lesson does
    yield Finding("ok", "lessons", f"{len(list_lessons())} notebooks")


def check_widgets() -> Iterator[Finding]:
    """Check that JupyterLab has the browser half of the installed ipywidgets, enabled."""
    import ipywidgets

    versions = get_installed_versions()
    if "google-colab" in versions:
        yield Finding("ok", "widgets", "displayed by Colab")
        return
    if "jupyterlab" not in versions:
        yield Finding("warning", "widgets", "no JupyterLab", "run `pip install jupyterlab`")
        return
    from jupyter_core.paths import jupyter_path
    from jupyterlab.commands import get_app_dir
    from jupyterlab_server.config import get_federated_extensions, get_page_config

    directories = jupyter_path("labextensions")
    extension = get_federated_extensions(directories).get(WIDGET_EXTENSION)
    page_config = get_page_config(directories, str(Path(get_app_dir(), "settings")))
    # ipywidgets 7 pairs with version 3 of the extension, and ipywidgets 8 with version 5.
    if not extension or extension["version"].startswith("3.") != (ipywidgets.__version__ < "8"):
        detail = f"JupyterLab has no extension for ipywidgets {ipywidgets.__version__}"
        remedy = "run `pip install --upgrade ipywidgets jupyterlab_widgets`"
        yield Finding("error", "widgets", detail, remedy)
    elif WIDGET_EXTENSION in page_config.get("disabledExtensions", []):
        remedy = f"run `jupyter labextension enable {WIDGET_EXTENSION}`"
        yield Finding("error", "widgets", "JupyterLab's widget extension is disabled", remedy)
    else:
        yield Finding("ok", "widgets", "displayed by JupyterLab")


def check_kernel() -> Iterator[Finding]:
    """Check that the kernel named python3, which the lessons request, is this environment's."""
    from jupyter_client.manager import KernelManager

    manager = KernelManager(kernel_name="python3")
    program = manager.format_kernel_cmd()[0]
    if Path(shutil.which(program) or program).parent == Path(sys.executable).parent:
        yield Finding("ok", "kernel", program)
    else:
        remedy = "if lessons cannot import acm_lite, run `jupyter kernelspec remove python3`"
        yield Finding("warning", "kernel", f"python3 starts another Python, {program}", remedy)
