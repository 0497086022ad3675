"""From a held request to its answer: each client's policy, the prompt queue and the grants."""
