"""The evidence rules, one to a file. `evidence/examine.py` lists them in the order in which they run."""
