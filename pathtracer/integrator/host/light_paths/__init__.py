"""Aims light paths, chooses how many to trace and how to use them, and sorts their vertices into sets.

Georgiev et al., Light Transport Simulation with Vertex Connection and Merging (2012). Each replicate has sets of its
own, and each set serves a few samples of every pixel. So the replicates stay independent, and no sample depends on how
the work is cut.
"""
