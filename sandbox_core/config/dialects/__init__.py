"""The other tools' files, translated into the shape of sandbox.json."""
