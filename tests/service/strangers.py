#!/usr/bin/python3
"""strangers.py PORT KEY: shows a key on one connection, and then opens more silent ones than the server keeps.
Prints the status that the first connection still gets, that of a newcomer, and what the oldest stranger reads."""
import http.client
import socket
import sys

MORE_THAN_ARE_KEPT = 530
address, key = ("127.0.0.1", int(sys.argv[1])), sys.argv[2]


def list_sandboxes(connection):
    connection.request("GET", "/v2/sandboxes", headers={"X-API-Key": key})
    response = connection.getresponse()
    response.read()
    return response.status


known = http.client.HTTPConnection(*address, timeout=60)
list_sandboxes(known)
strangers = [socket.create_connection(address, timeout=60) for _ in range(MORE_THAN_ARE_KEPT)]
newcomer = list_sandboxes(http.client.HTTPConnection(*address, timeout=60))
strangers[0].setblocking(False)
print(list_sandboxes(known), newcomer, strangers[0].recv(1))
