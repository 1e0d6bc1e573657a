"""Text that both the results' descriptions and the reports use."""


def format_count(number: int, plural: str) -> str:
    return f"{number:,} {plural.removesuffix('s') if number == 1 else plural}"
