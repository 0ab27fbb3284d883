"""The pickles of ``save`` and ``load``.

``layouts`` arranges a checkpoint as Paddle does, and ``writer`` streams it out. ``reader`` decides
which names a file may use, ``machine`` runs its opcodes, and ``arrays`` reads its data on demand.
"""
