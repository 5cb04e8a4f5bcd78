"""`taichi.ui`."""
