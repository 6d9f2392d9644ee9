"""Arguments and printing; no mathematics."""

# Each is a function in the module of the same name, which imports the library only when it runs.
COMMANDS = (
    "check",
    "verify",
    "evaluate",
    "calibrate",
    "repair",
    "equilibrium",
    "nash",
    "derive",
    "prove",
    "steps",
    "audit",
    "sweep",
    "figures",
    "examples",
)
