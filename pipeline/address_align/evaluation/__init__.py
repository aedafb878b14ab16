"""Measuring a run against labels."""
