"""The public gas data that a table's `source` column may name, and its terms."""

from fnmatch import fnmatchcase

from ctgen.common.arrays import Array
from ctgen.model.model import Credit

PUBLIC_SOURCES = (
    Credit("iec_tc10", "Duval and dePablo 2001, doi 10.1109/57.917529", "none stated"),
    Credit("li2019", "Enwen Li, IEEE DataPort, doi 10.21227/h8g0-8z59", "none stated"),
    Credit(
        "dgalab_*",
        "Ibrahim, Ghoneim and Taha 2018, doi 10.1049/iet-gtd.2018.5564 (Saleh860/DGA)",
        "CC BY-NC 4.0",
    ),
    Credit("alan456", "alan-456/transformer-fault-dataset, from Chinese theses and grid data", "none stated"),
    Credit("lcoy_*", "Lcoy2004/transformer-fault-diagnoser", "Apache-2.0 for the repository"),
)

NOTICE = (
    "These weights were trained on public data, of which some is for non-commercial use only or states no "
    "terms. Before you ship them in a product, retrain on data of your own: ctgen train dga --data TABLE."
)


def find_credits(sources: Array) -> tuple[Credit, ...]:
    source_names = {str(source).lower() for source in sources}
    return tuple(
        credit for credit in PUBLIC_SOURCES if any(fnmatchcase(name, credit.source) for name in source_names)
    )
