"""Proofs of a step with vectors, sums, expectations or functions, for every dimension and every number of terms.

Both sides become polynomials in *atoms*, which are the terms that algebra cannot take apart, such as Σ_i ‖x_i‖² or
F(x). A *fact* says that such a polynomial is zero, positive or not negative. The step is proved once its own
polynomial is a *mix* of true facts: their sum, with multipliers of the right signs. Read `prover` first.
"""
