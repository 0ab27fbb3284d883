"""Static functions."""
