"""One handler for each of numpy's functions that is fused, a family to a file."""
