"""A CSV file for each table, which can be exported."""
