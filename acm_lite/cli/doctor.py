"""`acm-lite doctor`."""

import click

COLORS = {"ok": "green", "warning": "yellow", "error": "red"}


@click.command()
def doctor() -> None:
    """Check the installation, with a remedy for each problem.

    The exit status is 0 when the lessons can run, with or without warnings.
    """
    from acm_lite.course.diagnostics import run_checks

    failed_subjects = []
    for status, subject, detail, remedy in run_checks():
        click.echo(f"{click.style(f'{status:<8}', fg=COLORS[status])}{subject:<16}{detail}")
        if remedy:
            click.echo(f"{'':<24}Remedy: {remedy}")
        if status == "error":
            failed_subjects.append(subject)
    if failed_subjects:
        raise click.ClickException(f"the lessons cannot run: see {', '.join(failed_subjects)}")
    click.echo("The lessons can run.")
