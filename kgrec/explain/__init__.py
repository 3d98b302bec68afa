"""From the paths of a score to its reasons."""
