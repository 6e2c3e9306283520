"""The loss and learning rate of every step: steps.csv, and events for TensorBoard if installed."""

from importlib.util import find_spec
from pathlib import Path

from acm_lite.files import write_atomic


class StepLog:
    def __init__(self, path: Path, step: int) -> None:
        """Continue after `step`, discarding later rows: a killed run repeats those steps."""
        self.path, self.writer = path, None
        lines = path.read_text().splitlines(keepends=True)[1:] if path.exists() else []
        kept = [row for row in lines if row.endswith("\n") and int(row.split(",")[0]) <= step]
        write_atomic(path, "".join(["step,loss,learning_rate\n", *kept]).encode())
        if find_spec("tensorboard"):
            from torch.utils.tensorboard import SummaryWriter

            self.writer = SummaryWriter(str(path.with_name("tensorboard")), purge_step=step + 1)

    def write_steps(self, rows: list[tuple[int, float, float]]) -> None:
        with self.path.open("a") as file:
            file.writelines(f"{step},{loss:.6g},{rate:.6g}\n" for step, loss, rate in rows)
        for step, loss, learning_rate in rows:
            self.write_scalars(step, {"loss": loss, "learning_rate": learning_rate})

    def write_scalars(self, step: int, scalars: dict[str, float]) -> None:
        if self.writer:
            for name, value in scalars.items():
                self.writer.add_scalar(name, value, step)

    def close(self) -> None:
        if self.writer:
            self.writer.close()
