"""Limits on an audit's figures, and whether the models keep them. See docs/deciding.md."""
