"""Sends and leaves without waiting: `upload.py HOST PORT FIRST-BYTES [read | tls | stay]`.

After the first bytes, which have Python's escapes, it sends zeros until every buffer on the way is full, and prints
how many. With `read` it then takes the server's answer. With `tls` it sends 3,000,000. With `stay` it does not exit.
"""
import socket
import ssl
import sys
import time

host, port, first, *manner = sys.argv[1:]
connection = socket.create_connection((host, int(port)))
if "tls" in manner:
    connection = ssl.create_default_context().wrap_socket(connection, server_hostname=host)
connection.sendall(first.encode().decode("unicode_escape").encode())
sent = 0
if "tls" in manner:
    connection.sendall(bytes(sent := 3000000))
else:
    connection.settimeout(0.4)
    try:
        while sent < 200000000:
            sent += connection.send(bytes(65536))
    except TimeoutError:
        connection.settimeout(20)
if "read" in manner:
    connection.recv(100)
print(sent, flush=True)
if "stay" in manner:
    time.sleep(50)
