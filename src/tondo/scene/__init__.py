"""Photos with their cameras, and what a model of them can do."""
