# Set-up. This does nothing where the course is installed; in Colab, it installs it.
import importlib.util
import subprocess
import sys
from pathlib import Path

SOURCE = ""  # a URL or path from which pip installs the course; if empty, the handout's wheel

if not importlib.util.find_spec("acm_lite"):
    directories = [".", "drive/MyDrive", "drive/MyDrive/*"]
    wheels = [w for d in directories for w in sorted(Path().glob(f"{d}/acm_lite-*-any.whl"))[::-1]]
    if not SOURCE and not wheels:
        raise FileNotFoundError(
            "The course is not installed. Put the acm_lite .whl file from your handout beside "
            "this notebook (Colab: upload it under Files, or mount a Drive that has it) and rerun."
        )
    command = [sys.executable, "-m", "pip", "install", "--no-deps", SOURCE or str(wheels[0])]
    if (process := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise OSError(f"pip could not install the course:\n{process.stderr}")
    importlib.invalidate_caches()
    from acm_lite.course.dependencies import install_missing_dependencies

    install_missing_dependencies()  # no installed package changes its version
