"""What several families of models are built from."""
