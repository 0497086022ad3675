"""JSON with comments: reading it, and changing one entry while keeping the rest."""
