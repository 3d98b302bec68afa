"""Writing a dataset's rows."""
