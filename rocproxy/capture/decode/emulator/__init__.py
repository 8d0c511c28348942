"""Joins what the simulator's emulator wrote to the queues and packets of a process."""
