"""What is played: clients, protocol, payment rules, action sets. Frozen values, no I/O."""
