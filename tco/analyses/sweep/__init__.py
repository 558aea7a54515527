"""Sweeps: a few simulations along one input, whole replicas between them, and real prices on top."""
