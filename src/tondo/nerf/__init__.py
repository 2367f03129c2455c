"""A Nerfacto-class radiance field. docs/nerf.md describes it."""
