"""Python's answer or a clear error: one module for each way in which a compiler can silently give neither."""
