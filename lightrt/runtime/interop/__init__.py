"""Other libraries' arrays, kernels and thread controls."""
