"""Statements about real numbers: find a point where one holds, or show that there is none."""
