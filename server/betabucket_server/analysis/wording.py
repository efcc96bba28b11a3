"""Numbers, as a sentence wants them."""


def percent(share: float, sign: str = "") -> str:
    value = float(f"{100 * share:.9g}")
    digits = 0 if value == 0 or abs(value) >= 10 else 1 if abs(value) >= 1 else 2
    return f"{value:{sign}.2g}%" if 0 < abs(value) < 0.1 else f"{value:{sign},.{digits}f}%"


def amount(value: float) -> str:
    """A value, in whatever unit it has."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.2f}" if value >= 1 else f"{value:.2g}"


def counted(number: float, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if number == 1 else f"{number:,.15g} {plural or noun + 's'}"


def series(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def duration(seconds: float) -> str:
    units = (("day", 86_400), ("hour", 3600), ("minute", 60))
    noun, length = next((unit for unit in units if seconds >= 2 * unit[1]), ("second", 1))
    return counted(round(seconds / length), noun)
