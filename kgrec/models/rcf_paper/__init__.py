"""RCF as published, and the baselines that are parts of it."""
