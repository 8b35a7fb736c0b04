"""Checks of single cells against the rest of their rows, learnt from a table with faults."""
