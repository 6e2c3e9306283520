"""Exercise checks: run a reader's answer on seeded inputs, and name its mistake.

A check never raises, so an unattempted or wrong exercise lets the notebook run on.
"""

import inspect
import linecache
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from numbers import Real
from traceback import walk_tb
from types import FrameType
from typing import Any, Literal, NoReturn

import numpy as np
import torch
from torch import Tensor

Status = Literal["correct", "incorrect", "unattempted"]
MESSAGES = {
    "correct": "✓ Correct.",
    "incorrect": "✗ Not yet: ",
    "unattempted": "Not attempted yet.",
}


@dataclass(frozen=True, repr=False)
class CheckResult:
    status: Status
    hint: str = ""

    def __repr__(self) -> str:
        return MESSAGES[self.status] + self.hint


class _CheckExit(BaseException):
    """Ends a check with a CheckResult. Not an Exception, so that an answer cannot catch it."""


@dataclass(frozen=True)
class Exercise:
    """A check of one object of the reader's. Create it with the `exercise` decorator."""

    check: Callable[[Any], None]
    forbidden: Sequence[Any] = ()
    copy_arguments: bool = True

    @property
    def name(self) -> str:
        """The name of the reader's function, class or variable, which is also the check's."""
        return self.check.__name__

    @property
    def id(self) -> str:
        """A name that is unique in the course, such as "lesson01.downsample"."""
        return f"{self.check.__module__.removesuffix('.check').rpartition('.')[2]}.{self.name}"

    def grade(self, namespace: Mapping[str, Any], seed: int = 0) -> CheckResult:
        """Check the reader's object in a notebook's namespace, on the inputs of `seed`."""
        if self.name not in namespace:
            return CheckResult("incorrect", f"`{self.name}` is not defined.")
        return self(namespace[self.name], seed)

    def __call__(self, answer: Any, seed: int = 0) -> CheckResult:
        if answer is ...:
            return CheckResult("unattempted")
        module_names = {"__main__", getattr(answer, "__module__", "__main__")}
        is_function = callable(answer) and not isinstance(answer, type | torch.nn.Module)
        try:
            with (
                torch.random.fork_rng(devices=[]),
                torch.enable_grad(),
                _forbid_calls(self, module_names),
            ):
                torch.default_generator.manual_seed(seed)
                for item in self.forbidden:
                    if answer is item or item in getattr(answer, "__mro__", ()):
                        _reject_call(item.__name__)
                wrapper = (
                    partial(_call_answer, answer, self.copy_arguments) if is_function else None
                )
                self.check(wrapper or answer)
        except _CheckExit as check_exit:
            return check_exit.args[0]
        except (Exception, SystemExit) as error:
            # A stub's has no message. PyTorch's, for an unsupported dtype for example, has one.
            if isinstance(error, NotImplementedError) and not error.args:
                return CheckResult("unattempted")
            return CheckResult("incorrect", _describe_error(error, module_names))
        return CheckResult("correct")


def exercise(
    *, forbidden: Sequence[Any] = (), copy_arguments: bool = True
) -> Callable[[Callable[[Any], None]], Exercise]:
    """Decorate a function that takes the reader's answer and calls `require` on its results.

    The check draws its inputs from torch's global generator, which is seeded for it. `forbidden`
    lists the functions and classes that the answer may not use, even indirectly. With
    `copy_arguments` the answer gets clones of tensor arguments, so in-place edits are harmless.
    """
    return partial(Exercise, forbidden=forbidden, copy_arguments=copy_arguments)


def reject(hint: str) -> NoReturn:
    """End the check. `hint` follows the words "Not yet:"."""
    raise _CheckExit(CheckResult("incorrect", hint))


def require(condition: object, hint: str) -> None:
    if not condition:
        reject(hint)


def require_number(value: Any) -> float:
    """Return a finite Python number, NumPy scalar or one-element tensor as a float."""
    _require_attempt(value)
    if isinstance(value, Tensor) and value.numel() == 1:
        value = value.item()
    shape = f" of shape {tuple(value.shape)}" if isinstance(value, Tensor | np.ndarray) else ""
    require(isinstance(value, Real), f"expected one number, got {type(value).__name__}{shape}.")
    require(np.isfinite(float(value)), f"expected a finite number, got {value}.")
    return float(value)


def require_tensor(value: Any, shape: Sequence[int], case: str = "") -> Tensor:
    """Return `value`, which must be a finite tensor of this shape. `case` names the input."""
    _require_attempt(value)
    require(isinstance(value, Tensor), f"expected a tensor, got {type(value).__name__}.")
    hint = f"expected shape {tuple(shape)}, got {tuple(value.shape)}."
    require(value.shape == tuple(shape), f"for {case}, {hint}" if case else hint)
    require(value.isfinite().all(), "the result contains NaN or infinity. Is a divisor 0?")
    return value


def require_close(
    actual: Any,
    expected: Any,
    hint: str,
    mistakes: Mapping[str, Any] | None = None,
    tolerance: float = 1e-4,
) -> None:
    """Require `actual` to equal `expected`. `mistakes` is {hint: the result it explains}."""
    if not is_close(actual, expected, tolerance):
        matches = (h for h, wrong in (mistakes or {}).items() if is_close(actual, wrong, tolerance))
        reject(next(matches, hint))


def is_close(actual: Any, expected: Any, tolerance: float = 1e-4) -> bool:
    """Return whether the shapes match and max |actual - expected| <= tolerance * max |expected|."""
    actual, expected = (torch.as_tensor(v).detach().cpu().double() for v in (actual, expected))
    if actual.shape != expected.shape:
        return False
    scale = float(expected.abs().max()) if expected.numel() else 0
    return torch.allclose(actual, expected, rtol=0, atol=tolerance * (scale or 1e-3))


def _require_attempt(value: Any) -> None:
    if value is ...:
        raise _CheckExit(CheckResult("unattempted"))


def _call_answer(
    function: Callable[..., Any], copy_arguments: bool, /, *args: Any, **kw: Any
) -> Any:
    if copy_arguments:
        args = tuple(arg.clone() if isinstance(arg, Tensor) else arg for arg in args)
    result = function(*args, **kw)
    _require_attempt(result)
    require(result is not None, "your function returned None. Is its `return` missing?")
    return result


def _describe_error(error: BaseException, module_names: set[str]) -> str:
    """Describe an exception by the innermost line of the reader's code, if it passed one."""
    location = ""
    for frame, line_number in walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__") in module_names:
            line = linecache.getline(frame.f_code.co_filename, line_number).strip()
            location = f" at `{line}`" if line else ""
    return f"your code raised {type(error).__name__}{location}: {error}"


def _reject_call(name: str) -> NoReturn:
    reject(f"your answer uses `{name}`, which is what this exercise asks you to write.")


@contextmanager
def _forbid_calls(exercise: Exercise, module_names: set[str]) -> Iterator[None]:
    """Reject forbidden calls below a frame of the reader's; the check itself may call them.

    A profile function sees a call under any alias, which patching a module attribute would not.
    """
    names: dict[object, str] = {}  # keyed by code object, or by name for a C function
    for item in exercise.forbidden:
        for function in vars(item).values() if isinstance(item, type) else [item]:
            if inspect.isfunction(function := inspect.unwrap(function)):
                names[function.__code__] = item.__name__
            elif function is item:
                names[item.__name__] = item.__name__

    def inspect_call(frame: FrameType, event: str, argument: Any) -> None:
        key = frame.f_code if event == "call" else event == "c_call" and argument.__name__
        caller = frame if key in names else None
        while caller and caller.f_code is not exercise.check.__code__:
            is_reader = caller.f_globals.get("__name__") in module_names
            if is_reader or caller.f_code is _call_answer.__code__:
                _reject_call(names[key])
            caller = caller.f_back

    previous = sys.getprofile()
    sys.setprofile(inspect_call if names else previous)
    try:
        yield
    finally:
        sys.setprofile(previous)
