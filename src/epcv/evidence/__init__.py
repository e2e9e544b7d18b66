"""The rules that work must pass before a verifier sees it."""
