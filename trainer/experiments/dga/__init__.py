"""The DGA task's part of each experiment."""
