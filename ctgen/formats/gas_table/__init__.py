"""Reads tables of dissolved gases."""
