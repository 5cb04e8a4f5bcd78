"""The arrays and fields that lightrt allocates."""
