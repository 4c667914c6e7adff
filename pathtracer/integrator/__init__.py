"""The path tracer. `transport` has its one loop, and each folder has some of the stages that the loop calls."""
