"""Training and cross-validation of the dissolved-gas model."""
