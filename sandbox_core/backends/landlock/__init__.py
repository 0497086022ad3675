"""A sandbox that needs no package and no user namespace: Landlock for reads, the guard for the rest."""
