"""Entropy, mutual information and total correlation."""
