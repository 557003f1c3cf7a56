"""Finds faces in an image, and cuts them out."""
