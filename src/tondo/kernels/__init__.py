"""What every compiled kernel stands on: the vector type, the thread pool and the binding of formulas."""
