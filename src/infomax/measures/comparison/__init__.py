"""Comparing two tables: data drift, and how real generated rows are."""
