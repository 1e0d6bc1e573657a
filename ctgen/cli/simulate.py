"""ctgen simulate"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ctgen.cli import shell
from ctgen.cli.experiment_options import RateOption, SeedOption, add_options, declare_simulation_options

if TYPE_CHECKING:
    from ctgen.model.results.training import SimulationSummary


def _declare_event_options(
    output: Annotated[
        Path, Option("--output", "-o", help="A training set (.npz), or one event as COMTRADE (.cfg).")
    ] = Path("events.npz"),
    events: Annotated[
        int | None, Option(help="The number of events in a training set. [default: 2000]")
    ] = None,
    seed: SeedOption = 0,
    mix: Annotated[str, Option(help="wide, or paper for plain faults on a 230 kV line.")] = "wide",
    kinds: Annotated[
        list[str] | None,
        Option("--kind", metavar="KIND", help="A kind of event, such as inrush; repeatable. [default: all]"),
    ] = None,
    samples_per_cycle: RateOption = None,
    healthy: Annotated[
        bool, Option("--healthy", help="For a .cfg: write a healthy event instead of a saturated one.")
    ] = False,
) -> None: ...


@add_options(_declare_event_options, declare_simulation_options)
def run_command(as_json: shell.JsonFlag = False, **options: Any) -> None:
    """Simulate currents through CTs, with each sample labelled."""
    from ctgen.api.simulate import simulate

    with shell.show_progress() as progress:
        result = simulate(progress=progress, **options)
    shell.print_result(result, as_json, _describe_simulation)


def _describe_simulation(result: SimulationSummary) -> Iterator[str]:
    yield (
        f"Events at {result.samples_per_cycle} samples per cycle: {result.events:,} "
        f"({result.saturated_events:,} saturated, {result.healthy_events:,} healthy)"
    )
    yield from shell.format_table([[kind, f"{number:,}"] for kind, number in result.kinds.items()], "<>")
    total = sum(result.samples.values())
    yield "Samples: " + ", ".join(f"{number / total:.1%} {name}" for name, number in result.samples.items())
    yield f"Wrote {result.output}"
