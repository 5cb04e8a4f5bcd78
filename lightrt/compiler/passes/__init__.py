"""Rewrites of the IR, one to a file. pipeline.py gives their order."""
