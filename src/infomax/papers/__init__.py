"""The published experiments, as functions that return what they measure."""
