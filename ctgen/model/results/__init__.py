"""The results of training and experiments: the trainer produces them, and the reports display them."""
