"""Kernels that are derived from another. Each is translated as a batch with one launch, which compiler/autodiff rewrites."""
