"""Selects, lists and reranks by name, and what they must write before they answer."""
