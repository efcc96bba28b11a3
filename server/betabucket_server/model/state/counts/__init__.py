"""Every cell's counts, their decay, and what they are worth for comparing arms."""
