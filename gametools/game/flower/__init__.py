"""A Flower strategy as the aggregator. Only `interfaces` imports Flower, and only once a strategy is given."""
