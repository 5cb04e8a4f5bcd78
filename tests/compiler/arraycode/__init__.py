"""numpy's operations on whole arrays."""
