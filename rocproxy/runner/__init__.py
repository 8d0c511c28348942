"""Runs a program: its environment, its signals, and the recording of what it sends."""
