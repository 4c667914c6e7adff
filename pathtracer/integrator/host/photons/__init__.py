"""Photons, for the light that reaches a rough surface by way of mirrors and smooth glass.

Knaus and Zwicker, Progressive Photon Mapping: A Probabilistic Approach (2011). Each replicate of each block of samples
has a map of its own, with a radius that shrinks from block to block. So the replicates stay independent, and no sample
depends on how the work is cut.
"""
