"""From photos to cameras."""
