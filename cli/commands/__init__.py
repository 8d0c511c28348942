"""One module a command. Each reads its options, and leaves the printing to a view."""
