"""What the rest of Sandgate knows of this backend. It loads on every platform."""

from ...policy.settings import BackendKind

KIND = BackendKind("landlock", ("linux",))
