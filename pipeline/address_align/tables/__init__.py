"""Reading the input and writing results."""
