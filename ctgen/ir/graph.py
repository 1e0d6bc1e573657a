"""Graphs of operators, and the builder that checks them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ctgen.common.errors import InputError
from ctgen.ir.operator import FloatOperator, Operator
from ctgen.ir.tensor import Quantization, Shape, Tensor


@dataclass(frozen=True, eq=False)
class Node:
    operator: Operator
    inputs: tuple[str, ...]
    output: str


@dataclass(frozen=True)
class State:
    """A tensor that persists between calls: it starts at zero, and takes `update`'s value after each call."""

    tensor: str
    update: str


@dataclass(frozen=True, eq=False)
class Graph:
    """An acyclic graph with its nodes in execution order. Tensor names are C identifiers."""

    tensors: Mapping[str, Tensor]
    nodes: tuple[Node, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    states: tuple[State, ...] = ()

    @property
    def sources(self) -> tuple[str, ...]:
        """The tensors that no node computes: the inputs and the states."""
        return (*self.inputs, *(state.tensor for state in self.states))

    @property
    def signature(self) -> list[tuple[str, Shape]]:
        return [(name, self.tensors[name].shape) for name in (*self.sources, *self.outputs)]

    @property
    def mac_count(self) -> int:
        return sum(node.operator.mac_count for node in self.nodes)

    @property
    def float_nodes(self) -> tuple[Node, ...]:
        """Empty once the graph is quantized."""
        return tuple(node for node in self.nodes if isinstance(node.operator, FloatOperator))

    def describe(self) -> str:
        """A summary such as "4 inputs, 16 relu, 3 linear, softmax"."""
        entries = (node.operator.describe() for node in self.nodes)
        return ", ".join(
            [f"{self.tensors[self.float_nodes[0].inputs[0]].size} inputs", *filter(None, entries)]
        )

    def get_operators[Kind: Operator](self, kind: type[Kind]) -> tuple[Kind, ...]:
        return tuple(node.operator for node in self.nodes if isinstance(node.operator, kind))

    def get_quantization(self, name: str) -> Quantization:
        quantization = self.tensors[name].quantization
        if quantization is None:
            raise ValueError(f"tensor {name!r} has no quantization")
        return quantization


@dataclass
class GraphBuilder:
    """Adds nodes in execution order and infers each output's shape and type."""

    tensors: dict[str, Tensor] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)

    def add_tensor(self, name: str, tensor: Tensor) -> str:
        """Declares a graph input or a state."""
        if name in self.tensors or not (name.isascii() and name.isidentifier()):
            raise InputError(f"tensor name {name!r} is repeated or is not a C identifier")
        self.tensors[name] = tensor
        return name

    def add_node(
        self, operator: Operator, *inputs: str, output: str = "", quantization: Quantization | None = None
    ) -> str:
        """Returns the name of the node's output, which is `output` if given."""
        shape = operator.infer_shape(*(self.tensors[name].shape for name in inputs))
        output = output or f"{operator.name}{len(self.nodes) + 1}"
        self.add_tensor(output, Tensor(shape, operator.output_type, quantization))
        self.nodes.append(Node(operator, inputs, output))
        return output

    def add_chain(self, operators: Iterable[Operator], source: str) -> str:
        """Applies single-input `operators` to `source` in sequence, and returns the last output's name."""
        for operator in operators:
            source = self.add_node(operator, source)
        return source

    def build(self, outputs: Iterable[str], states: Iterable[State] = ()) -> Graph:
        outputs, states = tuple(outputs), tuple(states)
        computed = {node.output for node in self.nodes}
        if not computed.issuperset((*outputs, *(state.update for state in states))):
            raise InputError("a graph output or state update is not computed by any node")
        for state in states:
            if self.tensors[state.tensor].shape != self.tensors[state.update].shape:
                raise InputError(f"state {state.tensor!r} and its update have different shapes")
        internal = computed | {state.tensor for state in states}
        inputs = tuple(name for name in self.tensors if name not in internal)
        return Graph(self.tensors, tuple(self.nodes), inputs, outputs, states)
