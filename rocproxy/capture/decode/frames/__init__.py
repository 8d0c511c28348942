"""What the frames of a call stack are: their place in the source, and whose code they run."""
