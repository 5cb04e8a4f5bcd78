"""Turns loops into stages. parallelize.py is the pass, and the others are its steps."""
