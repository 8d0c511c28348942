"""What each table of a trace holds."""
