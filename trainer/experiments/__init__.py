"""Evaluation, comparison with baselines and hyperparameter search, for every task that can be trained."""
