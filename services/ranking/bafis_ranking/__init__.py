"""Turns votes into ratings. Internal."""
