"""Steps: the occurrences of a range, numbered from 0 in each process as they begin."""
