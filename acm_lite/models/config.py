"""What is stored with the weights, so that a model can be built again."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from math import isfinite
from typing import Any

from acm_lite.attention import check_attention


@dataclass(frozen=True)
class ModelConfig:
    networks: tuple[str, ...]  # one network, or a coarse and a fine one
    pyramid: bool = False  # the one network reads the image at several scales
    smooth: bool = False
    backbone: str = "vgg16.tv_in1k"  # timm's name for the ImageNet network
    blocks: tuple[int, ...] = (1, 2, 3, 4)  # the indices of its blocks that are tapped
    drop_path: float = 0.0  # the backbone's rate of stochastic depth in training
    columns: tuple[int, ...] = (0, 1)  # CAFN: which of MCNN's three columns it keeps
    dilations: tuple[int, ...] = (2, 3, 4)  # CAFN: the rate of each of the three
    n: int | None = 1  # count attention: the number of windows (None: by `threshold`),
    size: tuple[float, float] = (0.9, 0.9)  # their height and width as fractions of the image,
    rule: str = "uncovered"  # and how their centres are chosen
    threshold: float = 0.4  # the gain, in people per block, above which a finer scale is read
    blank: bool = False  # as in the paper, the fine network gets the whole image, masked
    softplus: bool = True  # False: the network's output is the density itself, as in the papers

    def __post_init__(self) -> None:
        check_attention(0 if self.n is None and self.pyramid else self.n, self.size, self.rule)
        rates = self.dilations if isinstance(self.dilations, Sequence) else ()
        if len(rates) != 3 or not all(isinstance(d, int) and 1 <= d <= 16 for d in rates):
            raise ValueError(f"expected three dilations from 1 to 16, got {self.dilations!r}")
        if not self.columns or not set(self.columns) <= {0, 1, 2}:
            raise ValueError(f"expected columns among 0, 1 and 2, got {self.columns!r}")
        if not (isinstance(self.threshold, int | float) and isfinite(self.threshold)):
            raise ValueError(f"expected threshold to be a finite number, got {self.threshold!r}")
        if not (isinstance(self.drop_path, int | float) and 0 <= self.drop_path < 1):
            raise ValueError(f"expected drop_path from 0 to below 1, got {self.drop_path!r}")
        for name, value in vars(self).items():  # JSON and papermill give lists
            if isinstance(value, list):
                object.__setattr__(self, name, tuple(value))

    def replace_options(self, options: dict[str, Any]) -> "ModelConfig":
        names = [field.name for field in fields(self)]
        if unknown := sorted(set(options) - set(names)):
            raise ValueError(f"expected model options among {', '.join(names)}, got {unknown[0]!r}")
        if "size" in options and self.n is None:  # a size asks for the paper's windows
            options = {"n": 1} | options
        return replace(self, **options)


# These options change no layer, so they can be set on a model that is already built.
RUNTIME_OPTIONS = frozenset({"n", "size", "rule", "threshold", "blank", "softplus"})


@dataclass(frozen=True)
class Preprocessing:
    """How RGB values in [0, 1] become a network's input."""

    grey: bool = False
    mean: Sequence[float] = (0.485, 0.456, 0.406)  # ImageNet's
    std: Sequence[float] = (0.229, 0.224, 0.225)


GREY = Preprocessing(grey=True, mean=(0.45,), std=(0.225,))
