"""The vertices of a polytope {z ≥ 0 : Mz ≤ b}, with M > 0 and b > 0, in integer arithmetic.

With slacks s = b − Mz, a basis solves for some variables in terms of the others. The tableau holds

    determinant · basic[r] + Σ_c rows[r][c] · nonbasic[c] = rows[r][−1]

and all of its entries are minors of (M, b), so a pivot divides exactly. Ties in the ratio test are
broken as if the starting right-hand side were raised by (ε, ε², …). That perturbed polytope is simple
and its vertices cover the true ones, so degenerate games need no special case. The walk is Avis and
Fukuda's reverse search: it follows the simplex method's paths backwards from their common end.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gametools.equilibria.finite.budget import Budget

Row = list[int]


@dataclass(frozen=True)
class Vertex:
    weights: dict[int, int]
    """The positive coordinates, up to a common factor."""
    tight: tuple[int, ...]
    """The constraints that hold with equality."""


@dataclass(frozen=True)
class _Tableau:
    rows: list[Row]
    objective: Row
    """A row like the others, for a quantity to minimise. A positive entry marks a column that lowers it."""
    basic: list[int]
    nonbasic: list[int]
    perturbed: list[int]
    determinant: int = 1

    @property
    def bits(self) -> int:
        return max(self.determinant.bit_length(), self.rows[0][-1].bit_length())

    def pivot(self, row: int, column: int, budget: Budget) -> "_Tableau":
        pivot_row, previous = self.rows[row], self.determinant
        pivot = pivot_row[column]
        budget.spend_on_integers((len(self.rows) + 1) * (len(pivot_row) + 6), pivot.bit_length())

        def updated(entries: Row) -> Row:
            factor = entries[column]
            result = [(a * pivot - factor * b) // previous for a, b in zip(entries, pivot_row, strict=True)]
            result[column] = -factor
            return result

        rows = [entries.copy() if index == row else updated(entries) for index, entries in enumerate(self.rows)]
        rows[row][column] = previous
        basic, nonbasic = self.basic.copy(), self.nonbasic.copy()
        basic[row], nonbasic[column] = nonbasic[column], basic[row]
        return _Tableau(rows, updated(self.objective), basic, nonbasic, self.perturbed, pivot)

    def leaving_row(self, column: int, budget: Budget) -> int:
        """The row whose variable first reaches zero as the column's rises, in the perturbed polytope."""
        tied = [row for row, entries in enumerate(self.rows) if entries[column] > 0]
        budget.spend_on_integers(len(self.rows) / 2 + len(tied) / 4, self.bits)
        tied = self._least_ratios(tied, -1, column)
        for variable in self.perturbed:
            if len(tied) == 1:
                break
            budget.spend_on_integers(len(tied), self.bits)
            if variable in self.nonbasic:
                tied = self._least_ratios(tied, self.nonbasic.index(variable), column)
            else:
                tied = [row for row in tied if self.basic[row] != variable]
        return tied[0]

    def _least_ratios(self, rows: list[int], top: int, bottom: int) -> list[int]:
        least = rows[:1]
        for row in rows[1:]:
            entries, best = self.rows[row], self.rows[least[0]]
            excess = entries[top] * best[bottom] - best[top] * entries[bottom]
            if excess < 0:
                least = [row]
            elif excess == 0:
                least.append(row)
        return least

    def entering_column(self) -> int | None:
        """The simplex method's choice: the first variable that lowers the objective."""
        lowering = [column for column in range(len(self.nonbasic)) if self.objective[column] > 0]
        return min(lowering, key=self.nonbasic.__getitem__, default=None)

    def children(self, budget: Budget) -> Iterator[tuple[int, int]]:
        """The pivots that the simplex method would undo at once."""
        for column, cost in enumerate(self.objective[:-1]):
            if cost < 0:
                row = self.leaving_row(column, budget)
                entries, leaving = self.rows[row], self.basic[row]
                budget.spend_on_integers(len(entries) / 3, self.bits)
                if not any(
                    variable < leaving and self.objective[other] * entries[column] > cost * entries[other]
                    for other, variable in enumerate(self.nonbasic)
                ):
                    yield row, column


def face_vertices(constraints: Sequence[Row], tight: Sequence[int], budget: Budget) -> Iterator[Vertex]:
    """Each vertex, once, of the face on which the constraints in ``tight`` are equalities.

    A constraint is a row of M followed by its entry of b.
    """
    dimension = len(constraints[0]) - 1
    start = _tableau_on_face(constraints, tight, budget)
    seen = set()
    for tableau in _bases(start, budget) if start else ():
        budget.spend_on_integers(2 * len(constraints), 0)
        positive = {v: row[-1] for v, row in zip(tableau.basic, tableau.rows, strict=True) if row[-1]}
        key = sum(1 << variable for variable in positive)
        if key not in seen:
            seen.add(key)
            yield Vertex(
                {variable: value for variable, value in positive.items() if variable < dimension},
                tuple(row for row in range(len(constraints)) if dimension + row not in positive),
            )


def _tableau_on_face(constraints: Sequence[Row], tight: Sequence[int], budget: Budget) -> _Tableau | None:
    """Minimise the slacks in ``tight``. If they reach zero, keep the columns that leave them there."""
    dimension = len(constraints[0]) - 1
    slacks = list(range(dimension, dimension + len(constraints)))
    total_slack = [sum(constraints[row][column] for row in tight) for column in range(dimension + 1)]
    tableau = _Tableau(list(constraints), total_slack, slacks, list(range(dimension)), slacks)
    while (entering := tableau.entering_column()) is not None:
        tableau = tableau.pivot(tableau.leaving_row(entering, budget), entering, budget)
    if tableau.objective[-1] > 0:
        return None
    free = [column for column in range(dimension) if tableau.objective[column] == 0]
    return _Tableau(
        rows=[[row[column] for column in (*free, -1)] for row in tableau.rows],
        # The sum of the nonbasic variables is least at this basis alone, which makes it the search's root.
        objective=[-tableau.determinant] * len(free) + [0],
        basic=tableau.basic,
        nonbasic=[tableau.nonbasic[column] for column in free],
        perturbed=tableau.basic,
        determinant=tableau.determinant,
    )


def _bases(root: _Tableau, budget: Budget) -> Iterator[_Tableau]:
    yield root
    path = [(root, root.children(budget))]
    while path:
        parent, pivots = path[-1]
        if (step := next(pivots, None)) is None:
            path.pop()
        else:
            child = parent.pivot(*step, budget)
            yield child
            path.append((child, child.children(budget)))
