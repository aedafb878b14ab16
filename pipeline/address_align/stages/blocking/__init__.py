"""Finding the few addresses worth comparing with each address."""
