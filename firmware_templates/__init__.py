"""Jinja templates of all generated C, linker scripts and build files."""
