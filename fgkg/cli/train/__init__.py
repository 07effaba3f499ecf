"""One module per task of `fgkg train`."""
