SUPPORTED: tuple[str, ...]
NAME: str
LEVEL: int
