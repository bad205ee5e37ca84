"""All that Dietrich knows of each language. `protocol.py` says what an ecosystem can tell him."""
