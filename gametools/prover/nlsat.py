"""Z3's decision method for polynomials over the reals."""

import z3


def nlsat(context: z3.Context) -> z3.Tactic:
    """Z3's qfnra-nlsat without its factoring pass, which corrupts the heap if the work runs out inside it."""
    tidy = z3.With(z3.Tactic("simplify", context), elim_and=True, blast_distinct=True)
    undivided = z3.With(z3.Tactic("purify-arith", context), complete=False)  # solving an equation may divide
    passes = "propagate-values", "solve-eqs", "elim-uncnstr", "elim-term-ite", undivided, tidy, "tseitin-cnf"
    return z3.Then(tidy, *passes, tidy, "nlsat", ctx=context)
