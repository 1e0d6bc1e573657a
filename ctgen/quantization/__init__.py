"""Turns float graphs into integer graphs that provably cannot overflow."""
