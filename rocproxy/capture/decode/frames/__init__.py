"""Finds the place in the source of each frame of a call stack."""
