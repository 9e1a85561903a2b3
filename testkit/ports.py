import contextlib
import socket


def free_ports(count):
    """That many different ports on which nothing listens on loopback."""
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]
