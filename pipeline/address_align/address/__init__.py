"""From text to parts, and the rules that compare parts."""
