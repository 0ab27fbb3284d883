"""Messages along the edges of a graph."""

from oarlock._C.api.geometric.message_passing.send_recv import *
