"""Other packages' recommenders, on kgrec's split and scored by kgrec's metric code.

Each package runs in its own environment, which uv builds under kgrec's cache folder from a pinned
file in `requirements/`. The harness talks to it through a pipe and a folder of NumPy files.

Method:
- A peer trains on `split.train` and may read the items' values. Histories of data without an order
  reach it in a seeded random order.
- After each epoch it scores every item for the validation histories. The harness masks the seen
  items and ranks. A trial ends when validation NDCG@10 stops rising.
- A rating peer predicts the held-out pairs in the same way, and is chosen by validation RMSE.
- Trials follow the list in `settings.py` until the list or the budget ends. The budget is CPU time
  on one thread, and counts training and validation. A second run with a larger budget keeps the
  finished trials and goes on from there.
- A trial that beats all before it on validation goes back to its best epoch, and only then is
  handed the test histories (training data plus the validation item). No choice reads a test figure.
- SASRec and HSTU read those histories, and ALS folds them in. RecBole's models have one vector for
  each user, so they cannot use the validation item. No peer gets a held-out item's time.

Each module in `workers/` says where it departs from its package's defaults.
"""
