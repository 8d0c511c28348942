"""Turns a spool's records and events into rows, with a module for each kind."""
