"""From a density map to one point per person."""

import torch
import torch.nn.functional as F
from torch import Tensor


def find_points(density: Tensor, count: int | None = None) -> Tensor:
    """Return `count` points (n, 2) as x, y in the cells of a map (H, W). The default is its sum.

    Every cell belongs to the peak that is uphill from it, and the peaks with the most mass get the
    points. A peak that holds several people, as in a dense crowd, gets several.
    """
    count = max(0, round(float(density.sum()))) if count is None else count
    density = density.detach().float().cpu().relu()
    if not count or not density.any():
        return torch.zeros(0, 2)
    masses, peaks = density.flatten().double(), assign_peaks(density).flatten()
    peak_masses = torch.bincount(peaks, masses)
    candidates = peak_masses.nonzero()[:, 0]
    point_counts = apportion(peak_masses[candidates], count)

    is_shared = torch.zeros(len(masses), dtype=torch.bool)
    is_shared[candidates[point_counts > 1]] = True
    shared_cells = is_shared[peaks].nonzero()[:, 0]
    shared_cells = shared_cells[peaks[shared_cells].argsort(stable=True)]  # grouped by peak
    spread = _sample_quantiles(
        masses[shared_cells],
        peak_masses[is_shared[: len(peak_masses)]],
        point_counts[point_counts > 1],
    )
    cells = torch.cat([candidates[point_counts == 1], shared_cells[spread]]).sort().values
    return torch.stack([cells % density.shape[1], cells // density.shape[1]], dim=1) + 0.5


def assign_peaks(density: Tensor) -> Tensor:
    """Return, for each cell of a map (H, W), the flat index of the local maximum uphill from it."""
    _, uphill = F.max_pool2d(density[None], 3, stride=1, padding=1, return_indices=True)
    # An empty cell stays where it is, or an empty region would be one long path.
    pointers = uphill.flatten().where(density.flatten() > 0, torch.arange(density.numel()))
    while not torch.equal(further := pointers[pointers], pointers):  # doubles the steps taken
        pointers = further
    return pointers.reshape(density.shape)


def apportion(masses: Tensor, count: int) -> Tensor:
    """Return integers that sum to `count`, in proportion to `masses`, by largest remainder."""
    quotas = masses * (count / masses.sum())
    shares = quotas.floor().long()
    shares[(quotas - shares).topk(count - int(shares.sum())).indices] += 1
    return shares


def _sample_quantiles(masses: Tensor, group_masses: Tensor, point_counts: Tensor) -> Tensor:
    """Return indices into `masses`, which lists group after group, at each one's even quantiles."""
    steps = (group_masses / point_counts).repeat_interleave(point_counts)
    return torch.searchsorted(masses.cumsum(dim=0), steps.cumsum(dim=0) - steps / 2)
