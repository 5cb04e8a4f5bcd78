"""Calling a kernel, and sending one to another process."""
