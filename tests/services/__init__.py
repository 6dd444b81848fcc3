"""Real servers for tests and benchmarks: one that is named, else a container, else a process."""

import socket
import time


class Unavailable(Exception):
    """This machine cannot run the server. Tests skip with the message."""


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def wait_for(condition, what, patience=120):
    """The condition's first true value. The patience is for a loaded machine, not a target."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {patience} s for {what}")
        time.sleep(0.1)
    return value


def docker_runs():
    try:
        import docker

        return docker.from_env(timeout=5).ping()
    except Exception:
        return False
