"""`lightrt.taichi`. A folder named `taichi` would hide Taichi itself from any script in tests/."""
