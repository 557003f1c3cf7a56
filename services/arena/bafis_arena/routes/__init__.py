"""The voting site's routes."""
