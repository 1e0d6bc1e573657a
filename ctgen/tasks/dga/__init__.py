"""Dissolved gas analysis: the classical methods, and the classifier's front end and postprocessing."""
