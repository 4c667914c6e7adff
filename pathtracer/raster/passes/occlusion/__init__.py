"""Screen-space ambient occlusion. Each method's `ambient_occlusion` gives 1 where nothing hides the sky."""
