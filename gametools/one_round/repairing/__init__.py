"""The parts of `repair`: the claims as conditions on payments, their linear program, and the game that results."""
