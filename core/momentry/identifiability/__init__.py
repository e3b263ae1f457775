"""How many moments determine a member, and what proves it."""
