"""The reports and the profiler."""
