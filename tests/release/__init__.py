"""What a release promises: its public names, its stored formats and its manual."""
