"""``jit.save``: traces a model, and writes it as a program. ``save`` is the entry."""
