"""Gaussian splats: the rasterizer, the training loop and its strategies."""
