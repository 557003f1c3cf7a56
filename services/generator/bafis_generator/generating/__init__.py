"""Generates the images that a study lacks, with any back end."""
