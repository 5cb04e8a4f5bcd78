"""Gradients as the user asks for them: derived kernels, the tape, and torch's autograd."""
