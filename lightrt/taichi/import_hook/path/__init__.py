"""A folder for `sys.path`. It is a package only so that it is installed."""
