"""The one exception that means "the input or the options are wrong"."""


class UserError(ValueError):
    """A fault that the user can mend. Commands print its message as one line."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise UserError(message)
