"""Fitting any estimator on parts of the user's rows."""
