"""Brings images into a study. Internal."""
