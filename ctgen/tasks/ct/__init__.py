"""CT saturation: labels, records, and the detector's front end and postprocessing."""
