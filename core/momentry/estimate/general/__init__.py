"""The engine for any family: its likelihood with exact derivatives, or else its moments."""
