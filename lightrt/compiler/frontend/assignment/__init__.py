"""The left-hand sides of assignments, and updates in place."""
