"""Other libraries' arrays and functions."""
