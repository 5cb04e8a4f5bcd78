"""Windows: what they draw, and how they answer the keyboard and the mouse."""
