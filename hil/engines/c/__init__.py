"""The engine of models that are the user's own C or C++ functions."""
