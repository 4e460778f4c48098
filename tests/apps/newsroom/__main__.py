"""usage: python -m tests.apps.newsroom DATABASE     makes it, or serves it if it is there"""

import logging
import sys
from pathlib import Path

import waitress
from django.core.wsgi import get_wsgi_application

from ..listening import listen
from .config import configure

database = Path(sys.argv[1])
is_new = not database.exists()
configure(database)
application = get_wsgi_application()
if is_new:
    from .seed import seed  # Models can be imported only once Django is set up.

    seed()
else:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    waitress.create_server(application, sockets=[listen()], threads=8).run()
