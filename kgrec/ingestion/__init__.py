"""From a loader's tables to the graph: checks, and what is new in them."""
