"""Everything between a decorated function and its native code, apart from the compiler itself."""
