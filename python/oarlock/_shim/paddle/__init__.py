"""Stands for Paddle in the processes that a program under ``install_as_paddle`` starts.

Its folder is on no path unless that function put it there.
"""

import importlib
import importlib.util
import os
import sys

del sys.modules[__name__]
if importlib.util.find_spec("oarlock") is not None:
    importlib.import_module("oarlock").install_as_paddle()
else:  # Another interpreter inherited the path, and gets its own Paddle.
    _folder = os.path.dirname(os.path.dirname(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != _folder]
    importlib.import_module(__name__)
