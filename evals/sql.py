"""Runs one statement on a SQLite file, and prints its rows: sql.py DATABASE STATEMENT [VALUE...]."""

import sqlite3
import sys
from contextlib import closing

path, statement, *values = sys.argv[1:]
with closing(sqlite3.connect(path, timeout=30)) as database, database:
    for row in database.execute(statement, values).fetchall():
        print(*row, sep="|")
