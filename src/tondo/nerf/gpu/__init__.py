"""The step in torch, round a hash encoding that Triton fuses."""
