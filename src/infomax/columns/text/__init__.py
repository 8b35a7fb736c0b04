"""What text means: the one place where cells of a file or a frame become numbers, dates or labels.

It uses NumPy and not Polars, whose threads would hang a forked worker of a pandas program.
"""
