"""Builds generated C, runs it on the host or an emulated core, and compares it with the reference."""
