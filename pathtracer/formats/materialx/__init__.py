"""Reads MaterialX documents. The modules that import the library run in a child process."""
