"""Questions about a game: best responses, certificates, calibration, equilibria."""
