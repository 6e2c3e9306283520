"""The command line: arguments only. A command imports the library when it runs, not before."""

import warnings
from typing import Any

import click

from acm_lite.cli.count import count
from acm_lite.cli.course import handout, lab
from acm_lite.cli.doctor import doctor
from acm_lite.cli.experiment import evaluate, train
from acm_lite.cli.export import export
from acm_lite.cli.grade import grade
from acm_lite.cli.site import site


class Program(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Report a user's mistake in one line, without a traceback."""
        warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # `| head` has seen enough: click ends quietly
            raise
        except (ValueError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except KeyboardInterrupt as interrupt:
            click.echo(str(interrupt) or "stopped", err=True)
            ctx.exit(130)


@click.group(
    cls=Program, commands=[lab, count, train, evaluate, export, handout, grade, site, doctor]
)
@click.version_option(package_name="acm-lite")
def main() -> None:
    """Learn crowd counting, count your photos, and train your own counter."""
