"""What is played: the clients, the protocol, and the kinds of lie. Frozen values, and no I/O."""
