"""The public functions: each resolves its arguments, then calls the engine."""
