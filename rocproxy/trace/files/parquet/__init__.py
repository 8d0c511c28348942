"""A Parquet encoder for the tables that grow with every packet. pyarrow reads what it writes.

pyarrow's own writer spends time on every value of every column. Even when it is tuned, that takes
longer than all the rest of the collector's work (benchmarks/collector.py). Most columns of packets
are null or constant within a part, and here such a column costs at most one comparison a value.

Every column states how many of its values are null, and every column of integers its least and
greatest value. Text has no such bounds: nearly every part has kernels from all over the alphabet.
"""

from rocproxy.trace.files.parquet.file import encode, with_columns
from rocproxy.trace.files.parquet.statistics import ColumnStatistics, stored_statistics

__all__ = ["ColumnStatistics", "encode", "stored_statistics", "with_columns"]
