"""What `--ask` names: built-in questions, and files of a user's own."""
