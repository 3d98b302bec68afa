"""What `rcf` answers for a user's next visit. model.py has the score."""
