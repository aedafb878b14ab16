"""From parsed addresses to what is known of a pair: its conflicts and its evidence."""
