"""The experiments that train several models on one budget, and compare them on validation."""

from typing import Any, NamedTuple

A = "shanghaitech-a"


class Comparison(NamedTuple):
    title: str
    dataset: str
    settings: dict[str, Any]  # arguments of `train` that all rows share
    rows: dict[str, dict[str, Any]]  # label -> its own arguments. The first row is the baseline


COMPARISONS = {
    "losses": Comparison(
        "Four losses, on the network of acm-lite at full size",
        A,
        {"model": "acm-lite-f", "steps": 200, "batch": 4, "crop": 160},
        {loss: {"loss": loss} for loss in ("mse", "poisson", "bayesian", "dm-count")},
    ),
    "cafn-types": Comparison(
        "CAFN's four types beside MCNN",
        A,
        {"steps": 600},
        {name: {"model": name} for name in ("mcnn", "cafn-1", "cafn-2", "cafn-3", "cafn-4")},
    ),
    "crowdnet": Comparison(
        "CrowdNet's parts alone, concatenated, and joined by count attention",
        "mall",
        {"steps": 99, "batch": 4, "crop": 160},
        {
            "shallow": {"model": "crowdnet-shallow"},
            "deep": {"model": "crowdnet-deep"},
            "concatenated": {"model": "crowdnet"},
            "count attention": {"model": "crowdnet-attention"},
        },
    ),
}
