"""The prd.json of Ralph loops."""
