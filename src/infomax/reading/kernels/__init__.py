"""The compiled loops of `ContextReader`. Reading a short list with a saved model needs none."""
