"""Following a pull request until it is merged or closed."""
