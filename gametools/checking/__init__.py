"""``check``: each client's best response to the truth, and the verdict that follows."""
