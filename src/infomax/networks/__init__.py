"""Networks that learn by local rules."""
