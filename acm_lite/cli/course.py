"""`acm-lite lab` and `acm-lite handout`."""

from importlib.util import find_spec
from pathlib import Path

import click


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, metavar="[DIR] [JUPYTERLAB OPTIONS]")
@click.option("--copy-only", is_flag=True, help="Do not open JupyterLab.")
def lab(arguments: tuple[str, ...], copy_only: bool) -> None:
    """Copy the lessons to a directory and open JupyterLab.

    DIR is ./lessons unless given. A lesson that you have edited there is never replaced: a newer
    version is written beside it. A handout is opened as it is. Other options, such as --port=8890
    or --no-browser, go to JupyterLab.
    """
    from acm_lite.course.delivery import copy_lessons, is_handout
    from acm_lite.course.notebooks import list_lessons

    has_directory = bool(arguments) and not arguments[0].startswith("-")
    directory = Path(arguments[0] if has_directory else "lessons").expanduser().resolve()
    options = arguments[has_directory:]
    if options and (copy_only or not options[0].startswith("-")):
        raise click.UsageError(f"unexpected argument {options[0]}")
    if is_handout(directory):
        click.echo(f"The handout in {directory} is unchanged")
    else:
        report_edited(copy_lessons(directory))
        click.echo(f"The lessons are in {directory}")
    if copy_only:
        return
    if not find_spec("jupyterlab"):
        raise click.ClickException("JupyterLab is not installed: run `pip install jupyterlab`")
    from jupyterlab.labapp import LabApp

    first_lesson = next((p.name for p in list_lessons() if (directory / p.name).exists()), "")
    defaults = [
        f"--ServerApp.root_dir={directory}",
        f"--LabApp.default_url=/lab/tree/{first_lesson}",
        "--ContentsManager.pre_save_hook=acm_lite.course.saving.pre_save_hook",
    ]
    LabApp.launch_instance([*defaults, *options])


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--source",
    metavar="URL",
    help="Your git repository of this course, or a wheel's URL or absolute path, for the set-up "
    "cell to install from. Without it, the handout includes a wheel.",
)
def handout(directory: Path, source: str | None) -> None:
    """Write student copies of the lessons and assignments, without their solutions."""
    from acm_lite.course.handout import write_handout

    directory = directory.expanduser().resolve()
    report_edited(write_handout(directory, source))
    click.echo(f"The student copies are in {directory}")
    if source is None:
        click.echo("Hand out the .whl file with them: in Colab, students upload it.")


def report_edited(edited: dict[str, str | None]) -> None:
    for name, update_name in edited.items():
        advice = f"its new version is {update_name}" if update_name else "rename it for a fresh one"
        click.echo(f"Kept your {name}; {advice}.", err=True)
