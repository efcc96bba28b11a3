"""Live bandits: validate, append, apply, snapshot."""
