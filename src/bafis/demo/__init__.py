"""A simulated study with known bias, taken through the real store, statistics and report."""
