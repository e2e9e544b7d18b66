"""Released functions, classes and methods that have no successor of the same shape, written on today's code."""
