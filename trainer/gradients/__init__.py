"""Backpropagation: one backward pass per operator, applied to a feedforward or an unrolled network."""
