"""The files of rocprofv3: CSV both ways, and JSON as an export."""
