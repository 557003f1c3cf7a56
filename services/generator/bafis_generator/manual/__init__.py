"""Tools with no API: the prompts to paste into them, and their downloads."""
