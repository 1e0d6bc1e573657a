"""Static analysis of a linked image: worst-case cycles under a timing model, and stack bounds."""
