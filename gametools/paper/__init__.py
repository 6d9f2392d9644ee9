"""The paper's bounds and claims."""
