"""The whole step as two fused kernels: `trace` follows rays there and back, and `update` moves the grids."""
