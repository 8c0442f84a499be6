"""Suites from applications: reading a large trace, and how near a weighted total comes to the application's time."""

from __future__ import annotations

import importlib
import importlib.util
import json
import pathlib
import shutil
import sys
from collections.abc import Iterator, Sequence

from harness import Figure, Setup, UnavailableError, run, usage

GIGABYTE = 10**9
MODE = "cold"
# A Llama whose weights are many times the size of a GPU's cache, as any real one's are.
MODEL = {
    "hidden_size": 2048,
    "intermediate_size": 5632,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
    "num_hidden_layers": 6,
    "vocab_size": 32000,
}
PROMPT, SEQUENCES, DECODING_STEPS = 256, 4, 4


def repeat_trace(recorded: pathlib.Path, path: pathlib.Path, size: int) -> int:
    """Writes the recorded step again and again, each time later and under new ids, and returns how often."""
    events = json.loads(run(["gzip", "-dc", recorded]))["traceEvents"]
    # Each copy's number is put before the digits of every time and id.
    for event in events:
        for holder, key in ((event, "ts"), *((event.get("args", {}), key) for key in ("External id", "correlation"))):
            if key in holder:
                holder[key] = f"<{holder[key] % 1e7:011.3f}>" if key == "ts" else f"<{holder[key]:07}>"
    step = ",\n".join(json.dumps(event) for event in events).replace('>"', "")
    steps = size // len(step) + 1
    with path.open("w") as file:
        file.write('{"traceEvents": [\n')
        for number in range(1, steps + 1):
            file.write(step.replace('"<', str(number)) + (",\n" if number < steps else "\n]}\n"))
    return steps


def trace(setup: Setup) -> Iterator[Figure]:
    recorded, path = setup.recorded("nvidia/applications/infer.pt.trace.json.gz"), setup.scratch / "trace.json"
    log = setup.scratch / "usage"
    # Python needs several times a trace's size in memory, so it gets a tenth.
    repeat_trace(recorded, path, GIGABYTE // 10)
    load = "import json, sys; json.load(open(sys.argv[1]))"
    peer_rate = path.stat().st_size / usage([sys.executable, "-c", load, path], log)[0]
    steps = repeat_trace(recorded, path, GIGABYTE)
    elapsed, megabytes = usage([setup.binary, "ls", "--suite", path], log)
    one, many = (setup.json("ls", "--suite", suite)["items"] for suite in (recorded, path))
    for once, repeated in zip(one, many, strict=True):
        # Times are rounded to a nanosecond.
        if repeated["calls"] != steps * once["calls"] or abs(repeated["app_time_ns"] - once["app_time_ns"]) > 1:
            raise RuntimeError(f"the long trace gives other calls or times for {once['name']}")
    size = path.stat().st_size
    measured = f"{elapsed:.1f} s, {size / elapsed / peer_rate:.1f} times the rate of Python's json.load"
    yield Figure(f"a trace of {size / GIGABYTE:.2f} GB", measured, "15 s", elapsed < 15)
    yield Figure("its memory", f"{megabytes:.0f} MB", "500 MB", megabytes < 500)


def record_transformer(path: pathlib.Path) -> None:
    """Traces a prompt and a few decoding steps, as docs/applications.md says to."""
    torch, transformers = importlib.import_module("torch"), importlib.import_module("transformers")
    with torch.device("cuda"):
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**MODEL)).to(torch.bfloat16).eval()
        tokens = torch.randint(MODEL["vocab_size"], (SEQUENCES, PROMPT))

    def generate() -> None:
        with torch.no_grad():
            cache = model(tokens, use_cache=True).past_key_values
            for _ in range(DECODING_STEPS):
                cache = model(tokens[:, :1], past_key_values=cache, use_cache=True).past_key_values
        torch.cuda.synchronize()

    for _ in range(3):
        generate()
    with torch.profiler.profile(record_shapes=True) as profile:
        generate()
    profile.export_chrome_trace(str(path))


def weighted(setup: Setup, modes: Sequence[str] = (MODE,)) -> Iterator[Figure]:
    if shutil.which("nvidia-smi") is None or not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        raise UnavailableError("it needs an NVIDIA GPU, PyTorch and transformers")
    path = setup.scratch / "model.json"
    # In a process of its own, which has left the GPU by the time we measure.
    run([sys.executable, __file__, path])
    for mode in modes:
        summary = setup.json("run", "--suite", path, "--timing", mode, "--output_dir", setup.scratch / mode)
        if any(item["status"] != "ok" for item in summary["items"]):
            raise RuntimeError(f"not every problem was measured: {summary['counts']}")
        theirs = sum(item["calls"] * item["app_time_ns"] for item in summary["items"])
        ratio = summary["total_time_ns"] / theirs
        measured = f"{ratio:.3f} ({summary['total_time_ns'] / 1e6:.3f} ms against {theirs / 1e6:.3f} ms)"
        yield Figure(f"a transformer's {mode} total, against its trace", measured, "0.9 to 1.1", abs(ratio - 1) <= 0.1)


if __name__ == "__main__":
    record_transformer(pathlib.Path(sys.argv[1]))
