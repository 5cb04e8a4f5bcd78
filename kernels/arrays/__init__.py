"""numpy programs, written from their mathematics with no compiler in mind.

They stand for the array code that people already have, so none is decorated or tuned.
"""

from kernels.arrays.registry import PROGRAMS, Program

__all__ = ["PROGRAMS", "Program"]
