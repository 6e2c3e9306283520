"""Check a dataset: python data_scripts/check.py folder --data my-photos --sheet sheet.png"""

import click

from acm_lite.data import DATASETS, SPLITS
from acm_lite.data.check import check_dataset


@click.command()
@click.argument("name", type=click.Choice(DATASETS))
@click.option("--data", help="The dataset's directory, or the one that holds all of them.")
@click.option("--split", type=click.Choice(SPLITS), default="all", show_default=True)
@click.option("--sheet", help="Save a contact sheet, with the points drawn, to this .png file.")
def main(name: str, data: str | None, split: str, sheet: str | None) -> None:
    """Report a dataset's totals, counts and problems. The exit status is 1 if it has problems."""
    report = check_dataset(name, split, data)
    print(report)
    try:
        if sheet and report.sheet:
            report.sheet.savefig(sheet)
    except (OSError, ValueError) as error:
        raise click.ClickException(f"could not save {sheet}: {error}") from error
    raise SystemExit(0 if report.ok else 1)


if __name__ == "__main__":
    main()
