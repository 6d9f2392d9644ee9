"""True steps for the mutation study, in a notation of their own. That they are true is model-labelled.

Each group is its givens, then its steps. S, Sj and St sum over i, j and t, and Others over j ≠ i. A given relation has
on its left the name, or its mean, that is moved to make it hold.
"""

GROUPS = [
    (
        "a >= 1; c >= 0.1; b >= 0",
        "c * (1 - a**2) * b <= -c * (a - 1)**2 * b",
        "sqrt(a + b) <= sqrt(a) + sqrt(b)",
        "a / c + b * c >= 2 * sqrt(a * b)",
        "sqrt(a**2 * b) == a * sqrt(b)",
        "abs(a - 1) * b / (b + c) <= a - 1",
        "1 + b + b**2 / 2 <= exp(b)",
        "exp(-b) <= 1 / (1 + b)",
        "log(a + b) - log(a) <= b / a",
        "log(a * c) == log(a) + log(c)",
    ),
    (
        "c >= 0.1; w >= 0; w <= 1",
        "n2(x - c * y) == n2(x) - 2 * c * dot(x, y) + c**2 * n2(y)",
        "n2(x + y + z) <= 3 * n2(x) + 3 * n2(y) + 3 * n2(z)",
        "n2(x + y) <= (1 + c) * n2(x) + (1 + 1 / c) * n2(y)",
        "abs(dot(x, y)) <= norm(x) * norm(y)",
        "norm(x - c * z) <= norm(x - y) + norm(y - c * z)",
        "n2(w * x + (1 - w) * y) <= w * n2(x) + (1 - w) * n2(y)",
        "norm(c * x - w * c * x) == c * (1 - w) * norm(x)",
        "n2(P(x - c * y) - P(z)) <= n2(x - z - c * y)",
        "dot(x - P(x), P(y) - P(x)) <= 0",
    ),
    ("symmetric", "dot(x + y, A(x + y)) == dot(x, A(x)) + 2 * dot(x, A(y)) + dot(y, A(y))"),
    (
        "v == S(x[i]) / N; G >= norm(x[i]); w[i] >= 0",
        "n2(v) <= S(n2(x[i])) / N",
        "S(n2(x[i] - y)) == S(n2(x[i] - v)) + N * n2(v - y)",
        "norm(v) <= G",
        "S(Sj(n2(x[i] - x[j]))) == 2 * N * S(n2(x[i] - v))",
        "n2(S(x[i])) == S(n2(x[i])) + S(Others(dot(x[i], x[j])))",
        "n2(Others(x[j])) <= (N - 1) * Others(n2(x[j]))",
        "S(a[i] * b[i])**2 <= S(a[i]**2) * S(b[i]**2)",
        "S(w[i] * dot(x[i], y)) <= S(w[i] * n2(x[i])) / 2 + S(w[i]) * n2(y) / 2",
    ),
    (
        "random g; random u; independent g u; E(u) == 0 * y; s >= E(n2(u))",
        "E(n2(g - c * u)) <= E(n2(g)) + c**2 * s",
        "E(n2(y - c * g)) == n2(y - c * E(g)) + c**2 * Var(g)",
        "Var(a * g - b * u) == a**2 * Var(g) + b**2 * Var(u)",
        "E(norm(g)) <= sqrt(E(n2(g)))",
        "E(dot(g, u + y)) <= sqrt(E(n2(g))) * norm(y)",
        "E(n2(g) * n2(u)) == E(n2(g)) * E(n2(u))",
    ),
    (
        "random u[i]; independent u[i]; E(u[i]) == y; s >= E(n2(u[i] - y))",
        "E(n2(S(u[i]) / N - y)) <= s / N",
        "Var(S(a[i] * u[i])) == S(a[i]**2 * Var(u[i]))",
        "E(n2(c * u[i] + Others(u[j]))) <= (c + N - 1)**2 * n2(y) + (c**2 + N - 1) * s",
        "E(S(n2(u[i] - Sj(u[j]) / N))) <= (N - 1) * s",
    ),
    (
        "smooth; strong; minimum; c >= 0; c <= 1 / L; z == x - c * dF(x)",
        "F(y) <= F(x) + dot(dF(x), y - x) + L / 2 * n2(y - x)",
        "F(z) <= F(x) - c / 2 * n2(dF(x))",
        "n2(z - best) <= (1 - c * m) * n2(x - best)",
        "2 * m * (F(x) - F(best)) <= n2(dF(x))",
        "n2(dF(x)) <= 2 * L * (F(x) - F(best))",
        "n2(dF(x) - dF(y)) <= L * dot(dF(x) - dF(y), x - y)",
        "F(S(x[i]) / N) <= S(F(x[i])) / N",
    ),
    (
        "lipschitz; random g; random u",
        "E(abs(F(g) - F(u)))**2 <= L**2 * E(n2(g - u))",
        "F(x) - F(y) <= L * norm(x - y)",
    ),
    (
        "smooth; random v; random g; Given(g, v) == dF(v); s >= Given(n2(g - dF(v)), v); c >= 0; c <= 1 / L",
        "E(dot(g, v - y)) == E(dot(dF(v), v - y))",
        "E(F(v - c * g)) <= E(F(v)) - c / 2 * E(n2(dF(v))) + L * c**2 * s / 2",
        "Given(n2(g), v) <= n2(dF(v)) + s",
    ),
    (
        "c >= 0.1; r[t + 1] <= r[t] - c * b[t] + s; q >= 0; q <= 0.9",
        "c * St(b[t]) <= r[1] - r[T + 1] + T * s",
        "St(n2(x[t] - y) - n2(x[t + 1] - y)) <= n2(x[1] - y)",
        "St(q**t) == q * (1 - q**T) / (1 - q)",
        "(1 - q)**T <= exp(-q * T)",
        "St(1 / sqrt(t)) <= 2 * sqrt(T) - 1",
    ),
]
