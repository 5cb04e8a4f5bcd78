"""The ways in which a decorated function can become a program. Start reading at route.py."""
