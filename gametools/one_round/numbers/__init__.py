"""The kinds of number that a game is played in."""
