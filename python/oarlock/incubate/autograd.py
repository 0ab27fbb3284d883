"""Products with the Jacobian of a function."""
