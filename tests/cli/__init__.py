"""The `lightrt` command."""
