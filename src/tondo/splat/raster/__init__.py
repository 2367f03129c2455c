"""Rendering Gaussians, and learning from the difference to a photo."""
