"""The first stage: warped columns under a mixture of Student-t components."""
