"""Has the server of warm_programs.py run a program, and ends as that does.

It imports only Python's modules in C, because its start has to cost next to nothing.
"""

import _signal
import _socket
import marshal
import posix
import sys

_, address, *words = sys.argv
streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
server = _socket.socket(_socket.AF_UNIX)
server.connect(address)
server.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
server.sendall(marshal.dumps((words, posix.getcwd(), posix.environ, posix.getpgrp())))
server.shutdown(_socket.SHUT_WR)
status = int(server.recv(8))
if status < 0:
    _signal.raise_signal(-status)
sys.exit(status)
