"""Generates Taichi programs, and compares lightrt.taichi with Taichi, with fast math and without."""
