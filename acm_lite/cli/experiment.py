"""`acm-lite train` and `acm-lite evaluate`."""

import json
import statistics
from pathlib import Path
from typing import Any

import click

dataset_option = click.option(
    "--dataset",
    required=True,
    help="A benchmark, such as shanghaitech-a; synthetic; or folder, for your own images.",
)
data_option = click.option(
    "--data",
    "root",
    metavar="DIR",
    help="The dataset's directory, or the one that holds them all.  [default: $ACM_LITE_DATA]",
)
device_option = click.option(
    "--device", help="cuda, cuda:1, mps or cpu.  [default: $ACM_LITE_DEVICE, or the fastest]"
)


class TrainCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Read `--seeds 0 1 2` as a repeated option, since click has none of variable length."""
        expanded: list[str] = []
        for argument in args:
            if argument.isdecimal() and expanded[-2:-1] == ["--seeds"]:
                expanded.append("--seeds")
            expanded.append(argument)
        return super().parse_args(ctx, expanded)


@click.command(cls=TrainCommand, context_settings={"show_default": True})
@click.option("--model", help="acm-lite (the default), acm-cnn, cafn, mcnn, csrnet or a variant.")
@dataset_option
@data_option
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The run's directory.")
@click.option("--steps", type=int, help="The budget in steps, which is reproducible.")
@click.option("--minutes", type=float, help="The budget in minutes.  [default: 10]")
@click.option("--recipe", type=click.Choice(["tuned", "paper"]), default="tuned")
@click.option("--loss", help="mse, poisson, bayesian or dm-count.  [default: the recipe's]")
@click.option("--seed", type=int, help="[default: 0]")
@click.option(
    "--seeds", type=int, multiple=True, metavar="N N ...", help="One run each, in OUT/seed-N."
)
@click.option("--init", metavar="WEIGHTS", help="Fine-tune shipped or saved weights instead.")
@click.option("--fold", type=int, help="Which of UCF_CC_50's folds, 0 to 4, to leave for the test.")
@click.option("--n", type=int, help="Count attention's N.  [default: by the dataset's mean count]")
@click.option("--size", type=(float, float), metavar="H W", help="Its S, as fractions.")
@click.option("--dilations", type=(int, int, int), metavar="D D D", help="Of CAFN's columns.")
@click.option("--learning-rate", type=float, help="[default: the recipe's]")
@click.option("--batch", type=int, help="[default: the recipe's]")
@click.option(
    "--mix",
    type=(str, float),
    multiple=True,
    metavar="NAME SHARE",
    help="A share of the patches from a dataset or from one of: textures, backgrounds, pasted, "
    "head-free, phantoms.",
)
@click.option("--validation-images", type=int, help="Validate on no more than this many.")
@device_option
def train(
    out: Path, mix: tuple[tuple[str, float], ...], seeds: tuple[int, ...], **arguments: Any
) -> None:
    """Train a counter. Repeat the command to resume after any interruption."""
    from acm_lite.training import train
    from acm_lite.training.distributed import get_rank

    given = {name: value for name, value in arguments.items() if value is not None}
    options = {name: given.pop(name) for name in given.keys() & {"n", "size", "dilations"}}
    if seeds and ("seed" in given or len(set(seeds)) < max(2, len(seeds))):
        raise ValueError(f"expected --seed, or two or more different --seeds, got {seeds}")
    runs: dict[Path, dict[str, Any]] = {
        out / f"seed-{seed}": given | {"seed": seed} for seed in seeds
    } or {out: given}
    maes = []
    for directory, settings in runs.items():
        best = train(out=directory, mix=dict(mix), options=options, **settings).info["validation"]
        maes.append(best["mae"])
        if get_rank() == 0:
            click.echo(f"validation MAE {best['mae']:.2f} at step {best['step']}", err=True)
            click.echo(directory / "model.safetensors")
    if seeds and get_rank() == 0:
        mean, deviation = statistics.mean(maes), statistics.stdev(maes)
        click.echo(f"validation MAE: mean {mean:.2f}, standard deviation {deviation:.2f}")


@click.command(context_settings={"show_default": True})
@click.option(
    "--model", default="acm-lite", help="A shipped name, a weights file or a run directory."
)
@dataset_option
@data_option
@click.option("--split", type=click.Choice(["test", "validation", "train", "all"]), default="test")
@click.option("--fold", type=int, help="Of UCF_CC_50.  [default: the one the model left out]")
@click.option("--scale", type=float, help="Resize by this factor first.  [default: automatic]")
@device_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every image's counts.")
def evaluate(as_json: bool, **arguments: Any) -> None:
    """Score a counter on a dataset."""
    from acm_lite.evaluation import MATCH_RADIUS, evaluate

    result = evaluate(**arguments)
    summary = result.summary()
    if as_json:
        rows = zip(result.names, result.truth.tolist(), result.predicted.tolist(), strict=True)
        per_image = [{"name": name, "truth": truth, "count": n} for name, truth, n in rows]
        click.echo(json.dumps(summary | {"per_image": per_image}))
        return
    click.echo("{} (MAE's 95% interval: {:.2f} to {:.2f})".format(result, *summary["mae_interval"]))
    click.echo(f"NAE {result.nae:.3f}, GAME(0 to 3) {', '.join(f'{g:.2f}' for g in result.game)}")
    click.echo(f"density maps: PSNR {result.psnr:.2f} dB, SSIM {result.ssim:.3f}")
    click.echo(
        f"points within {MATCH_RADIUS} pixels: precision {result.precision:.3f}, "
        f"recall {result.recall:.3f}, F1 {result.f1:.3f}"
    )
    if scenes := summary.get("scenes"):
        for scene, mae in [*scenes.items(), ("mean of the scenes", summary["scene_mae"])]:
            click.echo(f"{scene}: MAE {mae:.2f}")
