"""The web app and the HTTP API: a thin front over `fgkg.connect()`."""
