"""`kgrec serve`: a `Recommender` over HTTP."""
