"""Everything that talks to one device."""
