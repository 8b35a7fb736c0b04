"""Infomax independent component analysis."""
