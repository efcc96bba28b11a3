"""The estimator behind `Features`: a sum of effects on the log-odds. See docs/features.md."""
