"""The tools that write an image. Each is a module, and table.py lists them."""
