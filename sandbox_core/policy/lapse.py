"""The warnings that must be seen."""


class Lapse(str):
    """A warning that a protection which the user meant is not in force as written.

    Other warnings wait in the status. These also go into a client's first footer, and above the panel.
    """

    __slots__ = ()
