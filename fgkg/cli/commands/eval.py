import click

from fgkg.cli import PackageGroup


@click.group(cls=PackageGroup, package="fgkg.cli.evaluate")
def command() -> None:
    """Measure a model against labels.

    Example: fgkg eval detection --help
    """
