"""Finds and opens serial ports."""
