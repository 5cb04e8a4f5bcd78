"""The passes that only a program for a GPU goes through."""
