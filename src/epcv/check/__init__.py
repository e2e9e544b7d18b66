"""`epcv check`: the evidence rules for any branch, with no plan, model or server.

The rules swap old tests and mutants in and out of a working tree. So they are applied to a scratch copy of the
checkout, and the checkout itself is only read. `branch.py` has the steps in order.
"""
