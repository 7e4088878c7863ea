"""The pipeline from a job to its result. flow.py has it from top to bottom."""
