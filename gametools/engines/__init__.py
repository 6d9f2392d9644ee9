"""What a strategy profile is worth: the exact moment engine and the simulator."""
