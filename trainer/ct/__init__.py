"""Training and scoring of the CT saturation detector."""
