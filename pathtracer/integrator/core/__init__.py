"""The records that every stage shares, and the handing out and adding up of paths."""
