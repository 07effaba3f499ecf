"""The errors that users can act on. Each message is one line that names the cause."""


class FgkgError(Exception):
    """The root of every error that fgkg raises on purpose."""


class InputError(FgkgError):
    """A file, row or argument that fgkg cannot use."""


class DatabaseError(FgkgError):
    """Neo4j cannot be started or reached, or it refused a query."""


class ModelError(FgkgError):
    """Weights cannot be found, or do not fit their model."""
