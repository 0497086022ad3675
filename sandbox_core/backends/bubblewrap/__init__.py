"""The bubblewrap backend. `backend.py` says how its parts fit together."""
