"""Deciding which `same` pairs are followed, so that each entity holds together as a whole."""
