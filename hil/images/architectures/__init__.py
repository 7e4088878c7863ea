"""The instruction sets. Each is a module, and table.py lists them."""
