"""What engines do in place of glTF's Appendix B, by right: the choices, their profiles, and their fit to a frame."""
