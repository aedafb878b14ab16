"""From scored pairs to entities and their ids."""
