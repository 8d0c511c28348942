"""Counts a trace for the gate, for the whole run or per step, and finds where things were sent."""
