"""Nash equilibria of finite games, each confirmed in exact arithmetic."""
