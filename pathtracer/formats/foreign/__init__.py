"""Holds what the readers of Mitsuba's and pbrt's scene files share."""
