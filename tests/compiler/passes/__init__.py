"""The passes over the IR."""
