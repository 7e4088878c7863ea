"""Builds firmware images, measures their sizes and keeps them in a cache."""
