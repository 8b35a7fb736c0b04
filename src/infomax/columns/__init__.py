"""What a column is: its type and kind, and the way from frames to cells and back."""
