"""MATLAB files with the variables that the crowd-counting benchmarks use."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from acm_lite.data.annotations.record import Annotation, Shape, UnknownFormatError
from acm_lite.data.files import import_h5py

POINT_VARIABLES = ("image_info", "annPoints", "loc", "point_position", "location", "points")
POLYGON_VARIABLES = ("maskVerticesXCoordinates", "maskVerticesYCoordinates")


def read(source: str) -> list[Annotation]:
    variables = load_variables(source)
    names = [name for name in POINT_VARIABLES if name in variables]
    has_polygon = all(name in variables for name in POLYGON_VARIABLES)
    if len(names) > 1 or not (names or has_polygon):
        raise UnknownFormatError(
            f"expected one of the variables {', '.join(POINT_VARIABLES)}, got {list(variables)}"
        )
    if regions := [name for name in variables if name.lower() in ("roi", "mask")]:
        raise ValueError(f"cannot use the variable {regions[0]}: save it as a region file")
    shapes = []
    for name in names:
        value = variables[name]
        points = parse_points(value["location"] if name == "image_info" else value)
        if name == "image_info" and value.get("number", len(points)) != len(points):
            raise ValueError(f"number is {value['number']}, but location has {len(points)} rows")
        shapes.append(Shape("point", "head", points.ravel().tolist(), name))
    if has_polygon:
        shapes.append(Shape("polygon", "roi", get_polygon(variables).ravel().tolist(), "the mask"))
    # MATLAB's imread does not apply an image's orientation.
    return [Annotation(source, shapes, unit="unstated", frame="stored")]


def extract[T](path: Path, select: Callable[[dict[str, Any]], T]) -> T:
    """Return what `select` takes from the variables of a benchmark's file."""
    try:
        return select(load_variables(str(path)))
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise ValueError(
            f"{path} is damaged or is not the benchmark's own file: copy it again ({error!r})"
        ) from error


def load_variables(path: str) -> dict[str, Any]:
    """Return a file's variables, with structs as dicts and without axes of length 1."""
    from scipy.io.matlab import loadmat  # slow to import

    try:
        variables = loadmat(path, simplify_cells=True)
    except NotImplementedError:  # SciPy's response to version 7.3, which is HDF5
        h5py = import_h5py(f"{path}, a MATLAB 7.3 file,", "save it with MATLAB's option -v7")
        try:
            with h5py.File(path) as file:
                variables = _convert_hdf5(file)
        except (OSError, RuntimeError) as error:  # RecursionError too: references can be cyclic
            raise ValueError(f"cannot read this MATLAB 7.3 file ({error})") from error
    except Exception as error:  # SciPy's parser has no exception type of its own
        raise ValueError(f"cannot read this MATLAB file ({error})") from error
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def parse_points(values: Any, max_column_count: int = 2) -> np.ndarray:
    """Return float32 (n, 2), given that one point has the shape (2,) and none has any shape."""
    points = np.array(values, dtype=np.float32, ndmin=2) if np.size(values) else np.zeros((0, 2))
    if points.ndim != 2 or not 2 <= points.shape[1] <= max_column_count:
        raise ValueError(f"expected rows of x, y, got an array of shape {points.shape}")
    if not np.isfinite(points).all():
        raise ValueError("expected finite coordinates, got NaN or infinity")
    return points[:, :2].astype(np.float32)


def get_polygon(variables: dict[str, Any]) -> np.ndarray:
    return np.stack([np.ravel(variables[name]) for name in POLYGON_VARIABLES], axis=1)


def _convert_hdf5(node: Any) -> Any:
    if hasattr(node, "keys"):  # a struct; #refs# holds the contents of cell arrays
        return {name: _convert_hdf5(node[name]) for name in node if not name.startswith("#")}
    if "MATLAB_empty" in node.attrs:  # the data of an empty array is its shape
        return np.zeros(0)
    array = np.asarray(node[()]).T  # MATLAB is column-major
    if array.dtype != object:
        return array.squeeze()
    cells = [_convert_hdf5(node.file[reference]) for reference in array.flat]
    return cells[0] if len(cells) == 1 else cells
