"""Finds faces and reads how they are perceived. Internal."""
