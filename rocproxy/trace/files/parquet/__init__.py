"""A Parquet encoder for the tables that grow with every packet. pyarrow reads what it writes.

pyarrow's own writer spends time on every value of every column, null or constant, and for packets
that alone exceeds the collector's whole budget (benchmarks/collector.py). Most of their columns are
null or constant within a part, which here costs one comparison a value, or nothing.
"""

from rocproxy.trace.files.parquet.file import encode, with_columns

__all__ = ["encode", "with_columns"]
