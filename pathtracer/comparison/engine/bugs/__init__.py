"""The common bugs of engines, and the search for those that explain a frame."""
