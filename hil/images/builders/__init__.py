"""The build systems. Each is a module, and table.py lists them."""
