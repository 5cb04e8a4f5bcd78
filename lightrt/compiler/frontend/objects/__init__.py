"""Python's objects inside a kernel: their state and properties, dicts, and numpy's records and generators."""
