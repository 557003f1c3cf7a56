"""The voting site's routes, one part of a visit in each module."""
