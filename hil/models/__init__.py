"""One description of a model, and a reader for each file format."""
