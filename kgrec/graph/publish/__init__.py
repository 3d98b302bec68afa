"""Runs and their recommendations in the graph."""
