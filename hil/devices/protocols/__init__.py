"""The host's side of what firmware speaks over a link."""
