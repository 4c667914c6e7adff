"""The options of a render. Each is declared once, and the flags, the header and the manual follow from that."""
