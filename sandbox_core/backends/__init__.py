"""The sandboxes, behind the one interface of `base.py`."""
