"""The CT task's part of each experiment."""
