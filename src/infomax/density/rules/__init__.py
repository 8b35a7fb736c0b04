"""What holds in every row of a table."""
