"""From a user's table to each client's arrays."""
