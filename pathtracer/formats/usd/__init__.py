"""Reads USD. The package `stage` runs in a child process, and hands plain `records` to the modules here."""
