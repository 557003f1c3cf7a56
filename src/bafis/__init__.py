"""Measure how text-to-image models depict occupations."""
