def route() -> None:
    """Learn routes."""
