"""Ways to find the largest gain. `largest` chooses among them."""
