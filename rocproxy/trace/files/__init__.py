"""A trace's files: their names, their parts and their checksums."""
