"""The decorators, and what happens when a launch finds no code. Start reading at specializer.py."""
