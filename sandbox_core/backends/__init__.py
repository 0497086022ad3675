"""The sandboxes, behind the one interface of `base.py`. `sandgate run` loads this, so it imports nothing."""

# Each is a package here. `auto` tries them in this order, so the strongest comes first.
NAMES = ("bubblewrap", "landlock", "seatbelt", "docker")
