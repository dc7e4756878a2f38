"""The parsers, on what TI's tools really wrote."""

import ast
import csv
import random
import struct

import pytest

from edgebench.backends.tidl import formats
from edgebench.backends.tidl.device.benchmark import STEPS, parse_benchmark, progress
from edgebench.backends.tidl.device.session import FAILURE
from edgebench.errors import Failed


def of_benchmark(text):
    found = parse_benchmark(ast.literal_eval(text))
    spans = {f"{step}_ns": found.total_ns(step) for step in STEPS}
    return {**spans, "run_ns": found.run_ns, "subgraphs": len(found.subgraphs)}


def of_log(text):
    offloaded = formats.parse_offloaded_nodes(text)
    return {
        "offloaded_nodes": offloaded,
        "runs_on_cpu": offloaded == 0,
        "ran_on_c7x": "no" if FAILURE.search(text) else "yes",
        "first_check_errors": int(formats.has_model_errors(text)),
    }


def of_cycles(text):
    ((network, layers),) = formats.parse_cycles(text)
    return {"network_cycles": network, "rows": len(layers), "layer_1_cycles": layers[1]}


def of_allowed_nodes(text):
    subgraphs = formats.parse_allowed_nodes(text)
    return {"subgraphs": len(subgraphs), "offloaded_nodes": sum(map(len, subgraphs))}


def of_net_log(text):
    return {"layers": formats.parse_layer_count(text)}


def of_metadata(text):
    metadata = formats.parse_metadata(text)
    return {"numGraphNodes": metadata.nodes, "subgraph_name": metadata.subgraphs[0]["subGraphName"]}


READERS = {
    "benchmark-data.txt": of_benchmark,
    ".log": of_log,
    "layer-cycles.txt": of_cycles,
    "allowedNode.txt": of_allowed_nodes,
    "netLog.txt": of_net_log,
    "onnxrtMetaData.txt": of_metadata,
}
TEXT_PARSERS = [formats.parse_allowed_nodes, formats.parse_layer_count, formats.parse_metadata]
# The fields of EXPECTED.tsv that no row or table needs.
UNREAD = {"subgraphs_printed", "total_nodes", "first_check_warnings", "total_gmacs"}


def test_every_recorded_file_gives_every_expected_field(shared_data):
    logs = shared_data / "vendor-logs"
    with (logs / "EXPECTED.tsv").open() as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if "tidl-" in row["file"]]
    assert {row["file"] for row in rows} == {file.name for file in logs.glob("tidl-*")} != set()
    for row in rows:
        if row["field"] in UNREAD or (row["field"] == "subgraphs" and row["file"].endswith(".log")):
            continue
        (read,) = (each for end, each in READERS.items() if row["file"].endswith(end))
        found = read((logs / row["file"]).read_text())[row["field"]]
        assert str(found).lower() == row["value"], row


def test_a_good_compilation_has_no_complaint_and_a_fallback_has_one(shared_data):
    good, fallback = (
        (shared_data / f"vendor-logs/tidl-{name}.log").read_text()
        for name in ("yolox-compile", "cpu-fallback")
    )
    assert formats.last_complaint(good) is None
    assert "Entire model will run on ARM" in formats.last_complaint(fallback)


@pytest.mark.parametrize("parse", TEXT_PARSERS)
@pytest.mark.parametrize("text", ["", "Segmentation fault\n", "Network Cycles 12\n"])
def test_an_unknown_format_is_an_error(parse, text):
    with pytest.raises(Failed, match="unknown format"):
        parse(text)


def test_a_table_of_cycles_may_be_absent_but_not_cut_off():
    assert formats.parse_cycles("Segmentation fault\n") == []
    with pytest.raises(Failed, match="unknown format"):
        formats.parse_cycles("Network Cycles 12\n")


def test_a_list_of_nodes_is_read_whole_or_not_at_all():
    generator = random.Random(0)
    for _ in range(50):
        sizes = [generator.randint(1, 4) for _ in range(generator.randint(0, 3))]
        subgraphs = [generator.sample(range(99), size) for size in sizes]
        numbers = [len(subgraphs), *(n for nodes in subgraphs for n in (len(nodes), *nodes))]
        assert formats.parse_allowed_nodes("\n".join(map(str, numbers))) == subgraphs
        for wrong in (numbers[: generator.randrange(len(numbers))], [*numbers, 1], [1, 10**30]):
            with pytest.raises(Failed, match="unknown format"):
                formats.parse_allowed_nodes("\n".join(map(str, wrong)))


def test_metadata_that_two_compilations_appended_to_is_refused():
    with pytest.raises(Failed, match="several graphs"):
        formats.parse_metadata("numGraphNodes=5\nnumGraphNodes=7\n")


def test_a_networks_header_tells_its_version_soc_and_bits():
    header = struct.pack("<4I", 0x20241120, 0x104, 30, 2)
    assert formats.parse_header(header, "net.bin") == ("20241120", 4, 16)
    for wrong in (header[:15], bytes(16), b"version https://git-lfs"):
        with pytest.raises(Failed, match=r"net\.bin has an unknown format"):
            formats.parse_header(wrong, "net.bin")


def test_the_parts_of_a_run_add_up_over_subgraphs_whatever_their_names():
    data = {"ts:run_start": 0, "ts:run_end": 9}
    for name in ("subgraph_0", "a_proc_start_b"):
        for step, ns in {"copy_in": 1e6, "proc": 4e6, "copy_out": 2e6}.items():
            data |= {
                f"ts:subgraph_{name}_{step}_start": 7,
                f"ts:subgraph_{name}_{step}_end": 7 + ns,
            }
    data |= {
        "ddr:read_start": 10,
        "ddr:read_end": 500_010,
        "ddr:write_start": 9,
        "ddr:write_end": 2,
    }
    parts = {"copy_in_ms": 2, "compute_ms": 8, "copy_out_ms": 4, "ddr_read_mb": 0.5}
    assert parse_benchmark(data).parts() == parts
    del data["ts:subgraph_subgraph_0_copy_in_end"]
    with pytest.raises(Failed, match="unknown format"):
        parse_benchmark(data)


def test_a_boards_own_output_tells_a_good_run_from_a_failed_one(shared_data):
    logs = shared_data / "vendor-logs"
    good = ast.literal_eval((logs / "tidl-am62a-benchmark-data.txt").read_text())
    earlier = {key: stamp - 12_000_000 for key, stamp in good.items() if "copy_out" in key}
    assert (progress(good), progress(good | earlier)) == ((1, 1), (0, 1))
    assert not FAILURE.search((logs / "tidl-yolox-compile.log").read_text())
