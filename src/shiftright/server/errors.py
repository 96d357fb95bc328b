"""What a client is told when its request cannot be served."""

from shiftright.errors import ShiftrightError

CLIENT_LEFT = 499  # nginx's status for it, which only the log and the metrics see


class Refusal(ShiftrightError):
    """An error for the client. `param` is the field at fault, and `code` OpenAI's name for it."""

    def __init__(
        self, message: str, param: str | None = None, status: int = 400, code: str | None = None
    ) -> None:
        super().__init__(message)
        self.param, self.status, self.code = param, status, code
