"""Scenario, table, ``.nfg`` and result files."""
