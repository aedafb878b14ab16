"""Reading the user's tables, and finding their columns."""
