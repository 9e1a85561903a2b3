"""Faults that no HTTP answer can express, and the handler that commits them."""

import enum
import os
import socket
import struct

from puller.demo.server import Handler

DRIP_SECONDS = 0.05


class Fault(enum.Enum):
    RESET = "a TCP reset in place of an answer"
    CUT_OFF = "half of the promised body, then the connection closes"
    HANG = "no answer at all"
    DRIP_HEADERS = "a header that never ends, a byte at a time"
    DRIP_BODY = "a body that never ends, a byte at a time"


RESET, CUT_OFF, HANG, DRIP_HEADERS, DRIP_BODY = Fault


class FaultyHandler(Handler):
    """Its answerer may return a pair: a fault, and the answer that the fault spoils."""

    def send(self, answer):
        if not isinstance(answer, tuple):
            super().send(answer)
            return
        fault, spoiled = answer
        self.close_connection = True
        match fault:
            case Fault.RESET:
                no_linger = struct.pack("ii", 1, 0)
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
                os.close(self.connection.detach())
            case Fault.CUT_OFF:
                head, body = self.encode(spoiled)
                self.wfile.write(head + body[: len(body) // 2])
            case Fault.HANG:
                self.server.closing.wait()
            case Fault.DRIP_HEADERS:
                self.drip(b"HTTP/1.1 200 OK\r\nX-Slow: ", b"z")
            case Fault.DRIP_BODY:
                head = b"Content-Type: application/json\r\nContent-Length: 1000000\r\n\r\n"
                self.drip(b"HTTP/1.1 200 OK\r\n" + head + b"{", b" ")

    def drip(self, start, byte):
        self.wfile.write(start)
        while not self.server.closing.wait(DRIP_SECONDS):
            self.wfile.write(byte)
