"""The arrays and fields that lightrt allocates, and the devices that they are on."""
