"""Serves the demo shop on 127.0.0.1, and prints its address once it is ready."""

import argparse
import logging
import os
import socket
import sys
import threading
from pathlib import Path

import waitress
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application

from .config import configure


def end_with_stdin():
    while os.read(0, 4096):
        pass
    os._exit(0)


def main():
    parser = argparse.ArgumentParser(prog="python -m examples.shop", description=__doc__)
    parser.add_argument("port", type=int, help="0 for any free port")
    parser.add_argument("database", type=Path, help="a SQLite file, made and seeded if it does not exist")
    parser.add_argument("--orders", type=int, default=500, help="how many orders to seed (500)")
    parser.add_argument("--page-size", type=int, default=100, help="orders on a page of the list (100)")
    parser.add_argument("--end-with-stdin", action="store_true", help="stop when standard input closes")
    options = parser.parse_args()
    if options.end_with_stdin:
        threading.Thread(target=end_with_stdin, daemon=True).start()
    try:
        listener = socket.create_server(("127.0.0.1", options.port))
    except (OSError, OverflowError) as error:
        sys.exit(f"The shop cannot listen on port {options.port}: {error}")

    is_new = not options.database.exists()
    options.database.parent.mkdir(parents=True, exist_ok=True)
    configure(options.database, options.page_size)
    application = get_wsgi_application()
    if is_new:
        from .seed import seed  # Models can be imported only once Django is set up.

        call_command("migrate", run_syncdb=True, verbosity=0)
        seed(options.orders)

    # A browser asks for a page's files all at once, which waitress would report as a backlog.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = waitress.create_server(application, sockets=[listener], threads=8)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    server.run()


if __name__ == "__main__":
    main()
