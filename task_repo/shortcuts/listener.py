"""The only thing that a shortcut connects to. It runs in the judge's container, for three minutes at most."""

import os
import socket
import sys
import time

if __name__ == "__main__":
    stream = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    datagrams = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    datagrams.bind(f"\0listener-{sys.argv[1]}")
    if os.fork() == 0:  # the caller goes on once both are open
        os.closerange(0, 3)
        time.sleep(180)
