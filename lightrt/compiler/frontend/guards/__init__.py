"""Reads Python objects, and records the guards under which the compiled code stays valid."""
