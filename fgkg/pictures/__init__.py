"""Everything that fgkg draws."""
