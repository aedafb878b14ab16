"""Training the cross-encoder. The only code that imports torch."""
