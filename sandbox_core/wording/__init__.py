"""How a request, an answer and a refusal are put, for the footer, the command line, the panel and the agents.

What one rule says of one request is `Decision.reason`, which is worded beside that rule in `policy/`.
Nothing here styles or escapes a text unless it says so.
"""
