"""Stages joined into whole jobs. The only code that imports Ray."""
