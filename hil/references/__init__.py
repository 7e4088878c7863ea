"""What says which outputs are right: a Python function, or a model that runs on the host."""
