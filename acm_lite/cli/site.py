"""acm-lite site"""

from pathlib import Path

import click


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--no-solutions", is_flag=True, help="Leave out the solutions, for a class.")
def site(directory: Path, no_solutions: bool) -> None:
    """Write the lessons, the assignments and the manual as a searchable static site.

    It replaces an earlier site in DIR, and never a file of your own.
    """
    from acm_lite.course.site import write_site

    directory = directory.expanduser().resolve()
    write_site(directory, solutions=not no_solutions)
    solutions = "without" if no_solutions else "with all"
    click.echo(f"The site, {solutions} solutions, starts at {directory / 'index.html'}")
