"""The typed IR. nodes.py defines it and verify.py says what makes it valid; the rest builds, walks and prints it."""

from lightrt.compiler.ir.nodes import *  # noqa: F403 (so that a pass can write `ir.For`)
