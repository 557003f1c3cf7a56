"""What the arena, the spot check and the explorer share to serve pages."""
