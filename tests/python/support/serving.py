"""A web server in this process, so that no test of downloads leaves the machine."""

import contextlib
import functools
import hashlib
import http.server
import os
import threading
from unittest import mock


@contextlib.contextmanager
def serving(folder, handler=http.server.SimpleHTTPRequestHandler):
    """The address at which the files of `folder` are."""
    handler = functools.partial(handler, directory=folder)
    with (
        http.server.HTTPServer(("127.0.0.1", 0), handler) as server,
        mock.patch.dict(os.environ, no_proxy="127.0.0.1"),
    ):
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()


def md5_of(path):
    return hashlib.md5(path.read_bytes()).hexdigest()
