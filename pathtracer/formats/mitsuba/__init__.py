"""Reads Mitsuba 3 scenes, and those in the older camelCase spelling."""
