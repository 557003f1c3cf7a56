"""Instruments that answer questions in words about a picture."""
