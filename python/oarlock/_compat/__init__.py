"""What Paddle programs import beyond the API that Oarlock implements.

Two tables give modules further attributes, and make the modules that have no file:

- ``internals.py``: Paddle's internal names that real programs use. Each leads to working code, in
  this package or elsewhere in Oarlock.
- ``unimplemented.py``: names that can be imported, and raise ``NotImplementedError`` when used.

A row in a table is all that a name needs. Neither shows in ``dir()`` or in the API reference.
"""

from oarlock._compat.importer import install, is_placeholder
