"""Message passing."""

from oarlock.geometric.message_passing.send_recv import send_u_recv, send_ue_recv, send_uv
