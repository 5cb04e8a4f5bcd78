"""What each construct of the kernel language means."""
