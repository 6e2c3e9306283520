"""Write a dataset's density maps to files, for code other than ours."""

from pathlib import Path, PurePosixPath

import numpy as np
from tqdm.auto import tqdm

from acm_lite.data.dataset import Dataset
from acm_lite.data.files import import_h5py
from acm_lite.data.images import IMAGE_SUFFIXES
from acm_lite.density import density_map


def export_density_maps(
    dataset: Dataset,
    out: str | Path,
    format: str = "npy",
    sigma: float | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write a float32 (H, W) map for each image, which sums to its heads. Return the files.

    An .h5 file holds the map as "density", with "points" and any "roi" beside it.
    """
    if format not in ("npy", "h5"):
        raise ValueError(f"expected the format npy or h5, got {format!r}")
    h5py = import_h5py("the format h5", "use the format npy") if format == "h5" else None
    names = [PurePosixPath(entry.name) for entry in dataset.entries]
    stems = [n.with_suffix("") if n.suffix.lower() in IMAGE_SUFFIXES else n for n in names]
    if len({str(stem).casefold() for stem in stems}) < len(names):  # a.jpg beside a.png
        stems = names
    paths = [Path(out).expanduser() / f"{stem}.{format}" for stem in stems]
    if not overwrite and (existing := next((path for path in paths if path.exists()), None)):
        raise FileExistsError(f"{existing} exists: choose another directory, or ask to overwrite")

    for i, path in enumerate(tqdm(paths, desc="export", unit="map", disable=None)):
        _, image, points, roi = dataset[i]
        density = density_map(points, (image.shape[1], image.shape[2]), sigma).numpy()
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = path.with_name(f".{path.name}")  # so that the write is atomic
        if h5py is None:
            np.save(temporary_path, density)
        else:
            with h5py.File(temporary_path, "w") as file:
                file["density"], file["points"] = density, points.numpy()
                if roi is not None:
                    file["roi"] = roi.numpy()
        temporary_path.replace(path)
    return paths
