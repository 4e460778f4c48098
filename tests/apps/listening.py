import os
import socket
import threading


def listen():
    """A socket on a free port, whose address is printed. The process ends when its input closes."""

    def end_with_stdin():
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=end_with_stdin, daemon=True).start()
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    return listener
