"""What a model is, in float and in integers."""
