"""Reading tables and grids for `read_table`, and finding the row or region that a step is limited to."""
