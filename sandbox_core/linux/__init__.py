"""Linux mechanisms that several backends share. None of them knows a backend."""
