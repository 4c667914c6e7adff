"""Other uses of the loop: ambient occlusion, and light maps."""
