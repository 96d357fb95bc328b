"""x"""


def evaluate() -> None:
    pass
