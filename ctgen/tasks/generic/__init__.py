"""Imported networks, which have no front end or postprocessing of their own."""
