from collections.abc import Iterable, Sequence


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|", flush=True)


def format_percent(fraction: float | None, decimals: int = 1) -> str:
    return "-" if fraction is None else f"{100 * fraction:.{decimals}f}"
