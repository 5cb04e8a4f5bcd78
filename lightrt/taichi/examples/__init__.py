"""What programs import from among Taichi's examples."""
