"""Traces a wave's rays, and decides which hits stop them."""
