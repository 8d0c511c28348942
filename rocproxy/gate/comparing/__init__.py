"""Holds the counts of a trace to those of a baseline, and says what changed and where."""
