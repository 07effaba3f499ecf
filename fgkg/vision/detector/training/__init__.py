"""`fgkg train detector`."""
