"""Examines a machine, and tests the proxy on its GPUs. `report.examine` does all of it."""
