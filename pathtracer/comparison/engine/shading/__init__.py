"""The one kernel that draws every convention and every bug."""
