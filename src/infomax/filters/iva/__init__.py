"""Independent vector analysis: unmixing sound that arrives with delays and echoes."""
