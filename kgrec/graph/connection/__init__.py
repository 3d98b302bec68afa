"""The connection: transactions, statements, errors and the write lock."""
