"""How results look: rows for a pipe, tables and the dashboard for a terminal, plots and a page.

`describe`, `escape`, `plot`, `progress` and `rows` can be imported without loading Rich.
"""
