"""The training loop: steps until the budget is spent, with validation and checkpoints."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from copy import deepcopy

import numpy as np
from torch import Tensor
from tqdm.auto import tqdm

from acm_lite.data import Dataset
from acm_lite.devices import variable_shapes
from acm_lite.evaluation import evaluate
from acm_lite.files import write_json
from acm_lite.models import save_model
from acm_lite.training.checkpoint import Checkpoint, Curve, load_checkpoint, save_checkpoint
from acm_lite.training.diagnostics import check_finite, check_not_constant, defer_interrupt
from acm_lite.training.distributed import broadcast_object, get_rank
from acm_lite.training.randomness import seed_generators
from acm_lite.training.run_directory import FORMAT, Budget, RunDirectory
from acm_lite.training.sampling import Sampler
from acm_lite.training.step_log import StepLog
from acm_lite.training.trainer import Trainer

CHECKPOINT_SECONDS = 30
LOG_SECONDS = 1  # reading the losses waits for the device, so it is done this rarely
VALIDATION_COUNT = 8  # at most, in one run
MIN_VALIDATION_STEPS = 100
BAR_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


class TrainingLoop:
    def __init__(
        self,
        trainer: Trainer,
        sampler: Sampler,
        validation: Dataset,
        budget: Budget,
        directory: RunDirectory,
        seed: int,
    ) -> None:
        self.trainer, self.sampler, self.validation = trainer, sampler, validation
        self.budget, self.directory, self.seed = budget, directory, seed
        self.best = deepcopy(trainer.average)
        self.seconds, self.validation_seconds, self.smoothed_loss = 0.0, 0.0, 0.0
        self.curve: Curve = []
        self.unlogged: list[tuple[int, Tensor, float]] = []  # step, loss, learning rate
        resumes = get_rank() == 0 and (directory.checkpoint.exists() or directory.model.exists())
        if checkpoint := broadcast_object(
            load_checkpoint(directory.checkpoint) if resumes else None
        ):
            self.restore(checkpoint)

    @property
    def progress(self) -> float:
        return self.budget.compute_progress(self.trainer.step, self.seconds)

    def run(self, on_validation: Callable[[Curve], object] | None, show_progress: bool) -> None:
        with ExitStack() as stack:
            interrupted = stack.enter_context(defer_interrupt())
            if not self.sampler.FIXED_SHAPE:
                stack.enter_context(variable_shapes())
            if get_rank() == 0:
                self.log = stack.enter_context(
                    closing(StepLog(self.directory.steps, self.trainer.step))
                )
                title = f"training {self.directory.path}"
                options = {"initial": self.progress, "bar_format": BAR_FORMAT}
                self.bar = stack.enter_context(
                    tqdm(None, title, 1, disable=not show_progress, **options)
                )
            # The first step pays for start-up, such as cuDNN's planning, and is not timed.
            is_timed, self.logged_at, self.saved_at = False, self.seconds, self.seconds
            while self.progress < 1:
                start = time.monotonic()
                self.take_step()
                if get_rank() == 0 and self.seconds - self.logged_at >= LOG_SECONDS:
                    self.flush_log()
                seconds = self.seconds + is_timed * (time.monotonic() - start)
                self.seconds, stop = broadcast_object((seconds, interrupted.is_set()))
                is_timed = True
                if get_rank() == 0:
                    self.validate_and_save(stop, on_validation)
                if stop:
                    path = self.directory.path
                    raise KeyboardInterrupt(f"stopped: the same command resumes {path}")
        if get_rank() == 0:
            self.publish()
            self.directory.checkpoint.unlink()

    def take_step(self) -> None:
        # Everything random in a step follows from its number, so a resumed run is the same run.
        rng = np.random.default_rng([self.seed, get_rank(), self.trainer.step])
        seed_generators(self.trainer.model.device, int(rng.integers(2**63)))
        learning_rate = self.trainer.set_learning_rate(self.progress)
        loss = self.trainer.train_step(self.sampler.sample_batch(rng))
        if get_rank() == 0:
            self.unlogged.append((self.trainer.step, loss, learning_rate))

    def flush_log(self) -> None:
        rows = [(step, loss.item(), learning_rate) for step, loss, learning_rate in self.unlogged]
        self.unlogged, self.logged_at = [], self.seconds
        self.log.write_steps(rows)
        for step, loss, _ in rows:
            check_finite(loss, step)
            self.smoothed_loss += (loss - self.smoothed_loss) / min(step, 50)
        mae = f", validation MAE {self.curve[-1]['mae']:.1f}" if self.curve else ""
        status = f"step {self.trainer.step}, loss {self.smoothed_loss:.3g}{mae}"
        self.bar.set_postfix_str(status, refresh=False)
        self.bar.update(self.progress - self.bar.n)

    def validate_and_save(
        self, stop: bool, on_validation: Callable[[Curve], object] | None
    ) -> None:
        validates = self.progress == 1 or self.is_validation_due()
        if not (validates or stop or self.seconds - self.saved_at >= CHECKPOINT_SECONDS):
            return
        self.flush_log()  # a diverged model must not replace the checkpoint
        if validates:
            self.validate()
        save_checkpoint(self.create_checkpoint(), self.directory.checkpoint)
        self.publish()
        self.saved_at = self.seconds
        if validates and on_validation:
            on_validation(self.curve)

    def is_validation_due(self) -> bool:
        last = self.curve[-1] if self.curve else {"step": 0, "seconds": 0}
        steps = self.trainer.step - last["step"]
        if self.budget.steps:  # by steps alone, so that the clock cannot change the result
            return steps >= max(MIN_VALIDATION_STEPS, self.budget.steps // VALIDATION_COUNT)
        elapsed = self.progress - self.budget.compute_progress(last["step"], last["seconds"])
        is_affordable = self.seconds - last["seconds"] > 12 * self.validation_seconds
        is_due = steps >= MIN_VALIDATION_STEPS and elapsed >= 1 / VALIDATION_COUNT
        return is_due and is_affordable and self.progress < 0.95

    def validate(self) -> None:
        start, step, average = time.monotonic(), self.trainer.step, self.trainer.average
        check_finite(float(sum(weight.detach().sum() for weight in average.parameters())), step)
        result = evaluate(average, self.validation, details=False, progress=False)
        self.validation_seconds = time.monotonic() - start
        if step >= self.trainer.recipe.constant_output_steps:
            check_not_constant(average, result, step)
        scores = {"mae": result.mae, "rmse": result.rmse, "bias": result.bias}
        scores["grid_error"] = float(result.grid_errors.mean())
        self.log.write_scalars(step, {f"validation/{name}": v for name, v in scores.items()})
        point = {"step": step, "seconds": self.seconds, "loss": self.smoothed_loss} | scores
        self.curve.append({key: round(value, 4) for key, value in point.items()})
        if self.select_point() is self.curve[-1]:
            self.best.load_state_dict(average.state_dict())

    def select_point(self) -> dict[str, float] | None:
        """Return the point of the curve whose weights are kept."""
        # On a few dozen images a low MAE can be luck, as errors cancel within an image. The grid
        # error is steadier, but hardly shows a small bias in every cell.
        mae_weight = len(self.validation) >= 50
        points = self.curve[-1:] if self.trainer.recipe.keep == "last" else self.curve
        return min(points, key=lambda p: p["grid_error"] + mae_weight * p["mae"], default=None)

    def publish(self) -> None:
        """Write the best weights so far or, before any validation, the current ones."""
        model = self.best if self.curve else self.trainer.average
        model.info = model.info | {"validation": self.select_point(), "curve": self.curve}
        save_model(model, self.directory.model)
        write_json(self.directory.curve, self.curve)

    def create_checkpoint(self) -> Checkpoint:
        return Checkpoint(
            format=FORMAT,
            step=self.trainer.step,
            seconds=self.seconds,
            loss=self.smoothed_loss,
            curve=self.curve,
            model=self.trainer.model.state_dict(),
            average=self.trainer.average.state_dict(),
            best=self.best.state_dict(),
            scaler=self.trainer.scaler.state_dict(),
            optimizers=[optimizer.state_dict() for optimizer in self.trainer.optimizers],
        )

    def restore(self, checkpoint: Checkpoint) -> None:
        trainer = self.trainer
        trainer.step, self.seconds = checkpoint["step"], checkpoint["seconds"]
        self.smoothed_loss, self.curve = checkpoint["loss"], checkpoint["curve"]
        trainer.model.load_state_dict(checkpoint["model"])
        trainer.average.load_state_dict(checkpoint["average"])
        self.best.load_state_dict(checkpoint["best"])
        if checkpoint["scaler"]:  # empty if the run began on hardware that needed none
            trainer.scaler.load_state_dict(checkpoint["scaler"])
        for optimizer, state in zip(trainer.optimizers, checkpoint["optimizers"], strict=True):
            optimizer.load_state_dict(state)
