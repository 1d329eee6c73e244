"""Training on arrays, without scikit-learn: the model, its data, its start and its solvers."""
