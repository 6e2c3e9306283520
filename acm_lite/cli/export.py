"""acm-lite export"""

from pathlib import Path

import click


@click.command()
@click.argument("output", metavar="OUT.onnx", type=Path)
@click.option(
    "--model", default="acm-lite", help="A shipped name, a weights file or a run directory."
)
@click.option("--overwrite", is_flag=True, help="Replace OUT.onnx if it exists.")
def export(output: Path, model: str, overwrite: bool) -> None:
    """Export a model to ONNX, for images of any size.

    The graph takes float32 RGB images (B, 3, H, W) in [0, 1], and returns density maps
    (B, 1, H, W). The sum of a map is its count.
    """
    from acm_lite.inference.onnx import export_onnx

    export_onnx(model, output, overwrite)
    click.echo(f"The model is in {output}")
