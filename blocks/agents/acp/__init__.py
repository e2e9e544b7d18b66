"""Any program that speaks the Agent Client Protocol. Only `agent.py` is quick to import."""
