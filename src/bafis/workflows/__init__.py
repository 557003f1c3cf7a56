"""Whole jobs that join several services, for the commands and the Python API. Internal."""
