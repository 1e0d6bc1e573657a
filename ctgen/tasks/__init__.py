"""Each task's domain rules, front end and postprocessing, behind one interface."""
