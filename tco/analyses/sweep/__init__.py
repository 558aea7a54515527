"""Sweeps: size on a fixed grid, interpolate between, and confirm by a real run whatever a sentence states."""
