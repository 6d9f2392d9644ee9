"""Scenario, result and ``.nfg`` files, and the commands that read them."""
