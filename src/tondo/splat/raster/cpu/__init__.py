"""The rasterizer that users run on a processor: threaded, and sixteen Gaussians or pixels at a time."""
