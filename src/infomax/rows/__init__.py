"""Rows in blocks, from arrays, Parquet and Dask; checkpoints; checks on input."""
