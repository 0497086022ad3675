"""The tree of settings, under the names that the form uses."""

from sandbox_core.config.schema.declaration import Kind, describe
from sandbox_core.config.schema.declaration import Setting as FormField

__all__ = ["FormField", "Kind", "describe"]
