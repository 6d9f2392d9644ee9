"""One-round games with private types: their files, and what `check` and its kin decide about them.

`game_file` reads a `game.OneRoundGame`. `play` evaluates its formulas in any of the kinds of `numbers`, and `claims`
says what each claim's gain is. The `methods` look for the largest gain. `deriving` works with symbols instead.
"""
