"""Files: tables, signals, images and models."""
