"""Control flow that a saved program keeps."""

from oarlock.static.nn.control_flow import cond, while_loop
