"""Works out what a scene does not say itself, such as its bounds, its solids and its hash. All runs on the host."""
