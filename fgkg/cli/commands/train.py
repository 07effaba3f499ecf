import click

from fgkg.cli import PackageGroup


@click.group(cls=PackageGroup, package="fgkg.cli.train")
def command() -> None:
    """Fit a model, on public data or on your graph.

    Example: fgkg train compat --help
    """
