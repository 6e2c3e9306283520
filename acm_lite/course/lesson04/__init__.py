"""Count attention."""
