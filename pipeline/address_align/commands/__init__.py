"""Each command, from its settings to its finished output."""
