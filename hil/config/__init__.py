"""Reads benchmark.toml, hil.toml and board.toml, and resolves them into jobs."""
