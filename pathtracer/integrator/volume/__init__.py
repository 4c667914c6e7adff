"""Takes rays through media."""
