"""Candidate fault modes, from episodes that the model does not explain."""
