"""Shows HIP's calls: as a list, and as the parts of the summary that they explain."""
