"""Devices that are a process on this computer. table.py lists them."""
