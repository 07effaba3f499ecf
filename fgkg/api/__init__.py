"""The Python API: one object, put together from one file of verbs per job."""
