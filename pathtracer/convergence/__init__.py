"""Measures how a renderer's error falls with samples and with time."""
