"""What every trained method shares: its photos, its budget and its checkpoint."""
