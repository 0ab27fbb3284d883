"""The guards that let a ``full_graph`` function skip its Python.

``code`` finds the names that a call's code reads, ``reach`` guards what those names lead to, and
``states`` decides when the guards cover a call.
"""
