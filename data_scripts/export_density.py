"""Export density maps: python data_scripts/export_density.py shanghaitech-a --out maps"""

import click

from acm_lite.data import DATASETS, SPLITS, load_dataset
from acm_lite.data.export import export_density_maps


@click.command()
@click.argument("name", type=click.Choice(DATASETS))
@click.option("--data", help="The dataset's directory, or the one that holds all of them.")
@click.option("--split", type=click.Choice(SPLITS), default="all", show_default=True)
@click.option("--out", required=True, help="The directory to write to.")
@click.option("--format", type=click.Choice(["npy", "h5"]), default="npy", show_default=True)
@click.option("--sigma", type=float, help="In pixels. Default: geometry-adaptive.")
@click.option("--overwrite", is_flag=True, help="Replace maps that are already there.")
def main(
    name: str,
    data: str | None,
    split: str,
    out: str,
    format: str,
    sigma: float | None,
    overwrite: bool,
) -> None:
    """Write one density map for each image of a dataset."""
    try:
        paths = export_density_maps(load_dataset(name, split, data), out, format, sigma, overwrite)
    except (OSError, ValueError) as error:
        raise click.ClickException(str(error)) from error
    print(f"Wrote {len(paths):,} maps to {out}")


if __name__ == "__main__":
    main()
