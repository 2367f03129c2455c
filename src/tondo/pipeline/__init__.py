"""The public functions. Each command is a few lines over one of them."""
