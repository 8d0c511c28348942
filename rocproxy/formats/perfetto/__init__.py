"""Perfetto's timeline, which can be exported."""
