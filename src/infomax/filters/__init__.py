"""Filters that turn data into independent, evenly used outputs."""
