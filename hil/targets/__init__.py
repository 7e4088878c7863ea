"""Passive descriptions of boards, runtimes and devices. Nothing here reads a file or acts."""
