"""The built-in evaluators, which pass or fail a model's reply."""
