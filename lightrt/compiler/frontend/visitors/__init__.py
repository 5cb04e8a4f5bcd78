"""The walk over the syntax tree: one function for each kind of node."""
