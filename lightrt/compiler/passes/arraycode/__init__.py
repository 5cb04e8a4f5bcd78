"""The passes that take work and memory away from numpy's operations on whole arrays."""
