"""`align serve`: the scorer over HTTP, without Ray."""
