"""From a pair of parsed addresses to a verdict: the rules, the evidence and the model."""
