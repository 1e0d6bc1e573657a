"""One module per operator: its float and integer references, shape inference and range propagation."""
