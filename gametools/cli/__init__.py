"""Arguments and printing; no mathematics."""
