"""Anomaly detection: odd rows, and the cells to blame."""
