"""Prints a digest of the rows that some queries give on a SQLite file: digest.py DATABASE QUERY..."""

import hashlib
import sqlite3
import sys
from contextlib import closing

path, *queries = sys.argv[1:]
with closing(sqlite3.connect(path, timeout=30)) as database:
    rows = [database.execute(query).fetchall() for query in queries]
print("rows-" + hashlib.sha256(repr(rows).encode()).hexdigest())
