"""A report's page, and the two ways to draw it: as text and as HTML."""
