"""The passes that drop index checks, merge them, or take them out of loops."""
