"""Kernels that are derived from another. Each is a batch with one launch, which compiler/autodiff rewrites."""
