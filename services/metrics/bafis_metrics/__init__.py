"""Turns measurements into figures and a report. Internal."""
