"""The CI gate: baselines of what a program sends, and verdicts on its traces."""
