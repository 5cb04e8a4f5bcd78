"""The state of a translation: its statements so far, its names, and the conversions that every part needs."""
