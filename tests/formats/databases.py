"""Small databases of the shapes that AMD's profilers write."""

import sqlite3
from contextlib import closing

T0 = 9_876_543_210_987_654_321 // 2  # too large for a float to hold exactly


def write_database(path, tables):
    """Write tables, each given as its column names and then its rows."""
    with closing(sqlite3.connect(path)) as connection, connection:
        for table, (names, *rows) in tables.items():
            columns = ", ".join(f'"{name}"' for name in names.split())
            connection.execute(f'CREATE TABLE "{table}" ({columns})')
            marks = ", ".join("?" * len(names.split()))
            connection.executemany(f'INSERT INTO "{table}" VALUES ({marks})', rows)
    return path


def change(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


def rows(frame, columns):
    """Return some columns as tuples, with None for a null."""
    cells = frame[columns.split()].astype(object)
    return list(cells.where(cells.notna(), None).itertuples(index=False, name=None))
