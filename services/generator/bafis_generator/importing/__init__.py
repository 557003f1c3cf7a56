"""Brings images that were made elsewhere into a study."""
