"""What a cell means, as people write it: a number, a time, or a list of values."""
