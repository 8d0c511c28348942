"""What a verdict is turned into: reports for CI services, and the command that accepts a change."""
