"""Users' tables, as features and classes."""

from shatterlab.tables.table import Table, read_table

__all__ = ["Table", "read_table"]
