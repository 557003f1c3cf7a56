"""What the Python API adds to the commands: objects as input, opened studies and progress."""
