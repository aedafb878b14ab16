"""Choosing, for each address, a row of a reference table."""
