"""A Jupyter kernel in a temporary directory, with a timeout and a memory limit."""

import os
import re
import site
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty
from subprocess import DEVNULL
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

import matplotlib
import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from acm_lite.course.refresh import ENVIRONMENT

POLL_SECONDS = 0.1
# What Python needs in order to start. Other variables may hold the teacher's access tokens.
INHERITED_VARIABLES = re.compile(r"(|PYTHON|(DY)?LD_LIBRARY_)PATH|PYTHONHOME|SYSTEMROOT|LANG|LC_.*")


@dataclass(frozen=True)
class Limits:
    timeout: float  # in seconds, per cell or check
    memory_bytes: float  # resident, of the kernel and its child processes
    cancellation: Event = field(default_factory=Event)  # once set, every kernel is stopped


class KernelError(Exception):
    """The kernel is unusable. The message is a predicate, such as "crashed the kernel"."""


class Kernel:
    """Create it with `start_kernel`. Outputs are never received, so they use no memory here."""

    def __init__(self, manager: Any, limits: Limits) -> None:
        self.manager, self.limits, self.client = manager, limits, manager.client()
        self.process = psutil.Process(manager.provisioner.pid)
        self.descendants: set[psutil.Process] = set()

    def execute(self, code: str, timeout: float, **expressions: str) -> dict[str, Any]:
        """Run `code`, evaluate `expressions`, and return the content of the kernel's reply."""
        deadline = time.monotonic() + timeout
        self.client.execute(
            code, user_expressions=expressions, allow_stdin=False, stop_on_error=False
        )
        while True:
            reply = None
            with suppress(Empty):
                reply = self.client.get_shell_msg(timeout=POLL_SECONDS)
            if self.limits.cancellation.is_set():
                raise KeyboardInterrupt
            if self._measure_memory() > self.limits.memory_bytes:
                raise KernelError(
                    f"exceeded the {self.limits.memory_bytes / 1e9:g} GB memory limit"
                )
            if reply:
                return reply["content"]
            if not self.manager.is_alive():
                raise KernelError("crashed the kernel")
            if time.monotonic() > deadline:
                raise KernelError(f"exceeded the {timeout:g} s timeout")

    def close(self) -> None:
        self.client.shell_channel.stop()
        for process in self.descendants:  # some may have left the kernel's process group
            with suppress(psutil.Error):
                process.kill()

    def _measure_memory(self) -> int:
        with suppress(psutil.Error):
            self.descendants.update(self.process.children(recursive=True))
        total = 0
        for process in (self.process, *self.descendants):
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total


@contextmanager
def start_kernel(limits: Limits) -> Iterator[Kernel]:
    """Start a kernel of this Python. On exit, kill it and delete its directory."""
    with TemporaryDirectory(prefix="acm-lite-", ignore_cleanup_errors=True) as name:
        working_directory, home_directory = Path(name, "work"), Path(name, "home")
        working_directory.mkdir()
        home_directory.mkdir()
        manager = KernelManager(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),  # ignore the user's "python3"
            connection_file=str(Path(name, "kernel.json")),
            # Unix sockets are private to this directory, and cannot collide as ports can.
            **({} if sys.platform == "win32" else {"transport": "ipc", "ip": f"{name}/socket"}),
        )
        manager.start_kernel(
            cwd=working_directory,
            env=_create_environment(home_directory),
            extra_arguments=["--HistoryManager.enabled=False"],
            stdout=DEVNULL,
            stderr=DEVNULL,
        )
        try:
            with closing(Kernel(manager, limits)) as kernel:
                yield kernel
        finally:
            manager.shutdown_kernel(now=True)


def _create_environment(home_directory: Path) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if INHERITED_VARIABLES.fullmatch(k)}
    directories = dict.fromkeys(["HOME", "USERPROFILE", "TMPDIR", "TEMP"], str(home_directory))
    return (
        inherited
        | directories
        | ENVIRONMENT
        | {
            "ACM_LITE_DEVICE": "cpu",
            "MPLCONFIGDIR": matplotlib.get_cachedir(),  # or each kernel would index the fonts
            "OMP_NUM_THREADS": "1",
            "PIP_DRY_RUN": "1",  # for a notebook that runs pip through subprocess
            "PIP_NO_INDEX": "1",
            "PYTHONUSERBASE": site.getuserbase(),
            "USERNAME": "student",  # torch asks for one, and a container's user may have none
        }
    )
