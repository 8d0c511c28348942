"""Notices that a running program makes no progress, and acts on it."""
