"""Questions asked of a trace: a Trace goes in, and DataFrames come out."""
