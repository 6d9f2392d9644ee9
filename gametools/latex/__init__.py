"""From LaTeX to typed trees. Nothing here runs the text, or opens a file that it names."""
