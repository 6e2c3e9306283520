"""`acm-lite grade`."""

import secrets
from pathlib import Path

import click

from acm_lite.cli.course import report_edited

POSITIVE = click.FloatRange(0, min_open=True)


@click.command()
@click.argument("path", metavar="DIR", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--feedback",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write a text file of hints for each student here.",
)
@click.option(
    "--answers",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write everyone's written answers to this text file, grouped by question.",
)
@click.option("--only", metavar="NAME", multiple=True, help="A notebook to grade, such as 01 or a.")
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=POSITIVE,
    default=120,
    show_default=True,
    help="For each cell or check.",
)
@click.option(
    "--memory", metavar="GB", type=POSITIVE, default=3, show_default=True, help="For each notebook."
)
@click.option(
    "--jobs",
    metavar="N",
    type=click.IntRange(1),
    help="Notebooks to run at once.  [default: one per core, if memory allows]",
)
@click.option(
    "--seed",
    metavar="N",
    type=click.IntRange(1, 2**31),
    help="Of the checks' inputs, to repeat a run.  [default: random]",
)
def grade(
    path: Path,
    feedback: Path | None,
    answers: Path | None,
    only: tuple[str, ...],
    timeout: float,
    memory: float,
    jobs: int | None,
    seed: int | None,
) -> None:
    """Grade submitted notebooks, and print the marks as CSV.

    DIR has a subdirectory per student, or is a learning platform's flat download or zip.

    This runs the students' code with your rights: it can read and change your files. Use a
    container or a separate account.
    """
    from acm_lite.course.delivery import write_files
    from acm_lite.course.grading import reports
    from acm_lite.course.grading.gradebook import grade_class
    from acm_lite.course.grading.kernel import Limits
    from acm_lite.course.grading.submissions import load_submissions
    from acm_lite.course.notebooks import select_notebooks

    for output_path in filter(None, (feedback, answers)):
        if output_path.resolve().is_relative_to(path.resolve()):
            raise ValueError(f"expected output outside the submissions {path}, got {output_path}")
    selected_paths = select_notebooks(only) if only else []
    submissions = load_submissions(path)
    for directory in filter(None, (feedback, answers and answers.parent)):
        directory.mkdir(parents=True, exist_ok=True)  # fails now, and not after the grading
    seed = seed or 1 + secrets.randbelow(2**31)  # a notebook's own checks use seed 0
    click.echo(f"Grading {len(submissions)} students with --seed {seed}", err=True)
    students = grade_class(submissions, selected_paths, seed, Limits(timeout, memory * 1e9), jobs)

    if feedback:
        report_edited(write_files(reports.format_feedback(students), feedback, "grade", True))
    if answers:
        files = {answers.name: reports.format_written_answers(students)}
        report_edited(write_files(files, answers.parent, "grade", True))
    elif any(item.written_answers for student in students for item in student.notebooks.values()):
        click.echo("There are written answers: --answers FILE collects them.", err=True)
    click.echo(reports.format_marks(students), nl=False)
