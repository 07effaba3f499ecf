"""The object that `fgkg.connect()` returns."""

from fgkg.api.base import Base


class Client(
    Base,
):
    """Every verb of the command line, as a method that returns typed records."""
