"""The second stage: boosted trees that correct the mixture, one column at a time."""
