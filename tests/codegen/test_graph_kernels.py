"""The C of hand-built integer graphs equals the reference, on emulated cores."""

import numpy as np
import pytest

from ctgen.codegen.execution.emulator import Core, EmulatedRunner, build_for_core
from ctgen.codegen.execution.equivalence import build_trials, compare_runner
from ctgen.codegen.execution.toolchain import find_cross_compiler
from ctgen.codegen.timing.measure import measure_image
from ctgen.ir.operator import Status
from ctgen.ir.operators.concat import Concat
from ctgen.ir.operators.conversion import Saturate
from ctgen.ir.tensor import Quantization
from tests.codegen.graphs import check_network, create_builder, generate_integer_dense, replace_graph
from tests.support import create_plan, generate_model, write_firmware

INPUT_COUNT = 5
pytestmark = pytest.mark.parametrize(
    ("target", "channels"), [("cortex-m4", 5), ("cortex-m0plus", 3), ("rv32imc", 4), ("portable", 2)]
)


def finish_plan(builder, operator, sources, target, channels):
    """Adds the node that computes the output, and plans the graph's build."""
    output_count = operator.infer_shape(*(builder.tensors[name].shape for name in sources))[0]
    builder.add_node(
        operator, *sources, output="output", quantization=Quantization.from_scale(1.0, output_count)
    )
    plan = create_plan(generate_model((INPUT_COUNT, output_count)), target, channels=channels)
    return replace_graph(plan, builder.build(["output"]))


def check_plan(plan, directory):
    """Checks results, weights, self-test and alignment. Returns the statuses that occurred."""
    image = build_for_core(plan, write_firmware(plan, directory), find_cross_compiler(plan.target))
    noise = np.random.default_rng(0).uniform(-1, 1, (60, plan.channels, INPUT_COUNT))
    inputs = (noise * np.geomspace(1, 32767, 60)[:, None, None]).astype(np.int16)
    trials = build_trials(plan, inputs.reshape(-1, INPUT_COUNT))
    compare_runner(plan, EmulatedRunner(plan, image), trials, "the core", "")
    measure_image(plan, image, 0)
    return check_network(plan, Core(plan.target, image), inputs)


def list_last_operators(plan):
    """The name of each kernel's last operator, in the variant that the target runs."""
    return [kernel.nodes[-1].operator.name for kernel in (*plan.tuned, plan.portable)[0].kernels]


@pytest.mark.parametrize("monitored", [False, True])
def test_a_standalone_saturate(target, channels, monitored, tmp_path):
    builder = create_builder(INPUT_COUNT)
    hidden = builder.add_chain(
        [Saturate(12), generate_integer_dense(INPUT_COUNT, 3, np.random.default_rng(0))], "input"
    )
    plan = finish_plan(builder, Saturate(5, monitored), [hidden], target, channels)
    assert list_last_operators(plan) == ["integer_dense", "saturate"]
    assert (Status.CLIPPED in check_plan(plan, tmp_path)) == monitored


def test_an_in_place_concat(target, channels, tmp_path):
    builder = create_builder(INPUT_COUNT)
    joined = builder.add_node(Concat(), *(builder.add_node(Saturate(bits), "input") for bits in (9, 4)))
    layer = generate_integer_dense(2 * INPUT_COUNT, 3, np.random.default_rng(0))
    plan = finish_plan(builder, layer, [builder.add_node(Saturate(8), joined)], target, channels)
    assert list_last_operators(plan) == ["saturate", "saturate", "integer_dense"]
    assert check_plan(plan, tmp_path) == {0, Status.SATURATED}


def test_a_concat_that_copies_the_output_of_a_dense_chain(target, channels, tmp_path):
    """The chain cannot write with a stride, while the Saturate writes in place."""
    builder, rng = create_builder(INPUT_COUNT), np.random.default_rng(0)
    hidden = builder.add_chain([Saturate(9), generate_integer_dense(INPUT_COUNT, 3, rng)], "input")
    joined = builder.add_node(Concat(), hidden, builder.add_node(Saturate(4), "input"), hidden)
    plan = finish_plan(builder, Saturate(7), [joined], target, channels)
    assert list_last_operators(plan) == ["integer_dense", "saturate", "concat", "saturate"]
    assert check_plan(plan, tmp_path) == {0, Status.SATURATED}


@pytest.mark.parametrize("weight_bits", [8, 16])
def test_two_dense_chains(target, channels, weight_bits, tmp_path):
    """Both chains read the input and use an activation table. Odd sizes exercise the tables' alignment."""
    builder, outputs = create_builder(INPUT_COUNT), []
    for seed, sizes in enumerate([(INPUT_COUNT, 7, 3), (INPUT_COUNT, 9, 1)]):
        model = generate_model(sizes, ["tanh", "linear"], seed)
        nodes = create_plan(model, target, weight_bits).model.graph.nodes
        outputs.append(builder.add_chain([node.operator for node in nodes], "input"))
    plan = finish_plan(builder, Concat(), outputs, target, channels)
    assert list_last_operators(plan).count("integer_dense") == 2
    assert 0 in check_plan(plan, tmp_path)
