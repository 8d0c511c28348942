"""Arrays and frames of a table's rows, and the workers that share the parts."""
