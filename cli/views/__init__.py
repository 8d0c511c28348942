"""Turns results into text or JSON."""
