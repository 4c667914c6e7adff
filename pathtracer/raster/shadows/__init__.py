"""Shadow maps, and the filters that read them. Each filter's `lit_share` has the same arguments."""
