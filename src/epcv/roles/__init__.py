"""The five roles and their prompts."""
