"""Spelling to sound, and back."""
