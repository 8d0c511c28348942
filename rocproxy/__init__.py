"""See every packet that a program sends to an AMD GPU."""
