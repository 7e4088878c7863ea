"""Finds samples in the layouts that people keep them in, preprocesses them and scores outputs."""
