"""One module per task of `fgkg eval`."""
