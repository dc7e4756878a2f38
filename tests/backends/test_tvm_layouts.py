"""`data_layout` and `kernel_layout` on the CPU."""

import pytest

from edgebench.backends.tvm import runtime
from edgebench.backends.tvm.build import rewritten
from edgebench.backends.tvm.cpu import Cpu
from support.tvm_builds import HOST, Built, check
from support.tvm_nets import Net, random_convolution

OTHER_LAYOUTS = [
    {"data_layout": "NCHW"},
    {"kernel_layout": "HWIO"},
    {"kernel_layout": "OHWI"},
    {"data_layout": "NCHW", "kernel_layout": "OIHW"},
]


@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.parametrize("layouts", OTHER_LAYOUTS, ids=str)
def test_other_layouts(tmp_path, layouts, precision):
    net = Net(precision, seed=OTHER_LAYOUTS.index(layouts))
    x = net.conv(net.input(2, 3, 5, 6), 9, 3, 3, 3, pads=[1] * 4)
    x = net.op("Add", x, net.conv(x, 9, 1, 3, 3, group=9, pads=[1] * 4))
    built = check(net, tmp_path, x, random_convolution(net), **layouts)
    assert list(built.macs()) == [precision]


@pytest.mark.parametrize(
    ("layout", "axes"), [("OIHW", (0, 1, 2, 3)), ("OHWI", (0, 2, 3, 1)), ("HWIO", (2, 3, 1, 0))]
)
def test_the_artifact_holds_the_weights_in_the_layout_asked_for(tmp_path, layout, axes):
    net = Net()
    weights = net.random.normal(0, 0.2, (40, 3, 2, 2)).astype("float32")
    graph = net.save(tmp_path, net.op("Conv", net.input(1, 3, 2, 2), net.constant(weights)))
    library = Built.of(graph, kernel_layout=layout).folder / runtime.LIBRARY
    assert weights.transpose(axes).tobytes() in library.read_bytes()


@pytest.mark.parametrize(("layout", "between"), [("NHWC", (1, 6, 7, 5)), ("NCHW", (1, 5, 6, 7))])
def test_tensors_between_layers_have_the_layout_asked_for(tmp_path, layout, between):
    net = Net()
    x = net.conv(net.conv(net.input(1, 3, 6, 7), 5, 3, 1, 1), 4, 5, 1, 1)
    graph = rewritten(net.save(tmp_path, x), Cpu.from_facts(HOST), {"data_layout": layout})
    first, second = (node for node in graph.nodes if node.op == "Kernel")
    assert (second.inputs[0], graph.shapes[first.output]) == (first.output, between)
