"""From an address as typed to its parts. Start at parser.py."""
