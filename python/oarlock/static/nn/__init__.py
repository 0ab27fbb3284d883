"""Control flow that a saved program keeps."""

from oarlock.static.nn.control_flow import case, cond, switch_case, while_loop
