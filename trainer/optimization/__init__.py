"""Losses, optimizers and the training loop for dense layers of any task."""
