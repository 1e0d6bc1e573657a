"""Simulation, training in numpy, hyperparameter search and evaluation."""
