"""How a proof says no."""


class Refusal(Exception):
    """The proof does not go through, for the reason in the message. That shows nothing about the game."""
