"""``jit.save``: traces a model, and writes it as a program (docs/programs.md).

A *trace* is the list of steps that one call makes on made-up inputs. The traces of several calls
must agree, and become one *graph*. Whatever a program cannot hold raises a ``Refusal``.

Reading order: save.py, methods.py (what to trace), graph.py (how often, and at which shapes),
exporter.py and builder.py (one trace), traced_size.py (free sizes), merge.py. sandbox.py and
isolation.py keep the model unchanged meanwhile.
"""
