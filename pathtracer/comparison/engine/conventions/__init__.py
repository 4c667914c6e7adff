"""What engines do by right in place of glTF's Appendix B: the choices, and the profiles that make them."""
