"""The parts of a `Stock`: what is asked for, what is held, its refilling, and what was served."""
