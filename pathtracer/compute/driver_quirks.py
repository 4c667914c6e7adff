from pathtracer.compute.backend import cuts_loops, group_size, loops_still_run

__all__ = ["cuts_loops", "group_size", "loops_still_run"]
