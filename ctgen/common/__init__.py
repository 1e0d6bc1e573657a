"""Errors, safe output files and progress: what every other part needs."""
