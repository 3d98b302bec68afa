"""The typed results that every layer hands on, and how they show themselves."""
