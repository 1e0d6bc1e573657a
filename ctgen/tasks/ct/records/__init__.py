"""Classification of the current channels of a disturbance record."""
