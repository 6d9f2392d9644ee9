"""One module for each of the paper's figures. ``studies.figures`` registers and builds them."""
