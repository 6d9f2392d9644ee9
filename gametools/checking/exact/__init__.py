"""Best responses on the exact engine: the search for a witness, and the proofs that bound it."""
