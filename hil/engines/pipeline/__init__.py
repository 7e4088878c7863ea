"""Puts functions, the stages of pipelines and models that run in turn into one image."""
