"""Expected values with no sampling, for quadratic losses under mean aggregation."""
