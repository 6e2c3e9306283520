"""The dataflow graph of any `nn.Module`, recorded during one forward pass."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

RESAMPLING_FUNCTIONS = ("interpolate", "max_pool2d", "avg_pool2d", "pixel_shuffle")
Kind = Literal["data", "learned", "fixed"]


@dataclass
class Node:
    label: str
    detail: str = ""  # the second line of its box: the output shape, for a traced node
    inputs: tuple[int, ...] = ()  # indices of earlier nodes
    kind: Kind = "learned"


@dataclass(eq=False)
class _Value:
    tensor: Tensor  # referenced so that its id is not reused
    parents: list["_Value"]
    node_index: int | None = None


def trace_module(
    module: nn.Module, inputs: Tensor, max_depth: int | None = None, collapse: Collection[str] = ()
) -> list[Node]:
    """Return the nodes that `module(inputs)` executes, in topological order.

    A node is a leaf submodule, a submodule at `max_depth` or named in `collapse`, or a function
    that merges or resamples tensors. An activation is appended to the label of the node before it.
    """
    get_submodules(module, collapse)
    tracer = _Tracer(inputs)
    with ExitStack() as stack:
        for name, layer in module.named_modules():
            is_leaf = not any(layer.children())
            if is_leaf or name in collapse or (name and name.count(".") + 1 == max_depth):
                stack.enter_context(layer.register_forward_pre_hook(tracer.enter_layer))
                stack.enter_context(layer.register_forward_hook(partial(tracer.exit_layer, name)))
        with evaluation_mode(module), tracer:
            output = module(inputs)
    tracer.add_output(output)
    return tracer.nodes


def get_submodules(module: nn.Module, names: Collection[str]) -> dict[str, nn.Module]:
    """Return the submodules with these dotted names."""
    submodules = dict(module.named_modules())
    if unknown := [name for name in names if name not in submodules]:
        raise ValueError(f"expected names from module.named_modules(), got {unknown[0]!r}")
    return {name: submodules[name] for name in names}


@contextmanager
def evaluation_mode(module: nn.Module) -> Iterator[None]:
    """Disable gradients and training behaviour, then restore each submodule's mode."""
    modes = {layer: layer.training for layer in module.modules()}
    module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for layer, is_training in modes.items():
            layer.training = is_training


def find_tensors(value: Any) -> list[Tensor]:
    """Return the tensors in a value of nested lists, tuples and dicts."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in find_tensors(item)]
    return [value] if isinstance(value, Tensor) else []


def format_shape(tensor: Tensor) -> str:
    """Return a tensor's shape without its batch axis."""
    return " \N{MULTIPLICATION SIGN} ".join(map(str, tensor.shape[1:]))


class _Tracer(TorchFunctionMode):
    """Hooks mark the layers; this mode sees the functions between them, such as `torch.cat`."""

    def __init__(self, inputs: Tensor) -> None:
        super().__init__()
        self.nodes = [Node("input", format_shape(inputs), kind="data")]
        self.values = {id(inputs): _Value(inputs, [], 0)}
        self.layer_depth = 0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "").strip("_")
        parents = [self.values[id(t)] for t in find_tensors([args, kwargs]) if id(t) in self.values]
        if not parents or name.startswith("new_") or name.endswith("_like"):
            return result
        for tensor in find_tensors(args[0] if name == "setitem" else result):
            value = self.values[id(tensor)] = _Value(tensor, parents)
            if not self.layer_depth and (
                name in RESAMPLING_FUNCTIONS or len(self._find_sources(value)) > 1
            ):
                self._add_node(value, {"cat": "concatenate"}.get(name, name), "fixed")
        return result

    def enter_layer(self, layer: nn.Module, args: Any) -> None:
        self.layer_depth += 1

    def exit_layer(self, name: str, layer: nn.Module, args: Any, output: Any) -> None:
        self.layer_depth -= 1
        if self.layer_depth or isinstance(layer, nn.Identity):
            return
        values = [self.values[id(t)] for t in find_tensors(output) if id(t) in self.values]
        # torch's own class, since a subclass such as FastPReLU computes the same function.
        activations = [c for c in type(layer).__mro__ if c.__module__ == nn.ReLU.__module__]
        is_activation = bool(activations) and not any(layer.children())
        for index, value in enumerate(values):
            if is_activation and self._find_sources(value) == (len(self.nodes) - 1,) != (0,):
                self.nodes[-1].label += f" + {activations[0].__name__}"
                if list(layer.parameters()):
                    self.nodes[-1].kind = "learned"
                continue
            label = _describe_layer(name, layer) + (f"[{index}]" if len(values) > 1 else "")
            self._add_node(value, label, "learned" if list(layer.parameters()) else "fixed")

    def add_output(self, output: Any) -> None:
        """Add a node if functions after the last layer, such as a sum, changed the shape."""
        value = self.values.get(id(output))
        if value and value.node_index is None and format_shape(output) != self.nodes[-1].detail:
            self._add_node(value, "output", "data")

    def _add_node(self, value: _Value, label: str, kind: Kind) -> None:
        self.nodes.append(Node(label, format_shape(value.tensor), self._find_sources(value), kind))
        value.node_index = len(self.nodes) - 1

    def _find_sources(self, value: _Value) -> tuple[int, ...]:
        """Return the indices of the nearest nodes that `value` was computed from."""
        indices, visited, stack = set(), set(), [value]
        while stack:
            if (current := stack.pop()).node_index is not None:
                indices.add(current.node_index)
            elif current not in visited:
                visited.add(current)
                stack += current.parents
        return tuple(sorted(indices))


def _describe_layer(name: str, layer: nn.Module) -> str:
    if any(layer.children()):
        return name or type(layer).__name__
    if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
        label = "ConvTranspose" if layer.transposed else "Conv"
        label += " {}\N{MULTIPLICATION SIGN}{}".format(*layer.kernel_size)
        options = {"stride": layer.stride[0], "dilation": layer.dilation[0], "groups": layer.groups}
        return label + "".join(f", {key} {value}" for key, value in options.items() if value > 1)
    return type(layer).__name__.removesuffix("2d")
