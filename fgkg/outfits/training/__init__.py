"""`fgkg train compat`."""
