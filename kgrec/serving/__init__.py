"""Answering from a saved run. A call passes the recommender, its state and a ranker."""
