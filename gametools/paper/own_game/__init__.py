"""The paper's theory held against a user's scenario."""
