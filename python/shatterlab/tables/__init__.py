"""Users' tables, as features and two classes."""

from shatterlab.tables.table import Table, read_table

__all__ = ["Table", "read_table"]
