"""One-round games, as their files state them."""
