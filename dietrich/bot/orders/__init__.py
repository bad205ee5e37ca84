"""Comment commands: admits a `/dietrich` order, carries it out, and answers it."""
