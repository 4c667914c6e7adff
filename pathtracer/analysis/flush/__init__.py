"""Finds the surfaces that lie flush with glass or an emitter, and moves them apart."""
