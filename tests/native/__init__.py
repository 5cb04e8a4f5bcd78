"""The C extension: the warm launch, its guard stubs and the thread pool."""
