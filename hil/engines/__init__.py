"""The engines that run a model. Each is a folder, and table.py lists them."""
