"""Our own TOML scenes."""
