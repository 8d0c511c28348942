"""Whose code each frame of a call stack runs, and which frame is the call site."""
