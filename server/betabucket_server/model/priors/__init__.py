"""What is learned across buckets: estimators from counts to priors."""
