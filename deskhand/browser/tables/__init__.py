"""Tables and grids: `read_table`, `in_row` and pagers."""
