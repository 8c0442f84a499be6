#!/usr/bin/env python3
"""Holds gemmprof's reading of models against the linear layers that transformers builds. It needs torch, transformers
and PyYAML, and no GPU, weights or network: each model is built on the meta device.

Usage: tests/real_transformers.py GEMMPROF [MODEL_DIR...]

Without directories it checks every family of families.yaml twice: with no key but its type, so that all defaults are
taken, and with other sizes. gemmprof fuses matrices that share an input, so the two must agree on the outputs for each
number of inputs.
"""

import collections
import json
import pathlib
import re
import subprocess
import sys
import tempfile

import torch
import transformers
import yaml

FAMILIES = pathlib.Path(__file__).resolve().parents[1] / "crates/formats/src/suite/application/model/families.yaml"
# Parameters of two or three dimensions that no GEMM of every token reads.
NO_PRODUCT = re.compile(r"embed(_\w+|dings)?\.|\bw[tp]e\b|conv1d|bias|pooler")
SIZES = {"hidden_size": 768, "num_attention_heads": 12, "num_hidden_layers": 7, "vocab_size": 300_000}
# What these families' defaults lack, in transformers or here.
NEEDED = {
    "ministral": {"head_dim": 96},
    "hunyuan_v1_dense": {"head_dim": 96},
    "minicpm3": {"v_head_dim": 64},
    "nemotron": {"num_key_value_heads": 4},
    "deepseek_v2": {"num_experts_per_tok": 6},
    "deepseek_v4": {"num_hidden_layers": 4, "compress_ratios": [0, 4, 128, 4]},
    "mimo_v2_flash": {"num_hidden_layers": 3, "layer_types": ["full_attention", *["sliding_attention"] * 2]},
    "nemotron_h": {"num_hidden_layers": 5, "hybrid_override_pattern": "M*-EM"},
}


def built(settings):
    """The outputs for each number of inputs, with an expert counted once. None if transformers lacks the model."""
    settings = {key: value for key, value in settings.items() if key != "quantization_config"}
    if settings.get("model_type") not in transformers.CONFIG_MAPPING and "text_config" in settings:
        settings = settings["text_config"]
    if settings.get("model_type") == "kimi_k2":
        settings = {**settings, "model_type": "deepseek_v3"}
    if settings.get("model_type") not in transformers.CONFIG_MAPPING:
        return None
    config = transformers.CONFIG_MAPPING[settings["model_type"]].from_dict(settings).get_text_config()
    is_bare = "MaskedLM" not in str(settings.get("architectures")) and re.search("bert|mpnet", config.model_type)
    has_class = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and not is_bare
    with torch.device("meta"):
        model = (transformers.AutoModelForCausalLM if has_class else transformers.AutoModel).from_config(config)
    outputs = collections.Counter()
    if not has_class and not is_bare:
        outputs[(config.hidden_size,)] += config.vocab_size
    for name, weights in model.named_parameters(remove_duplicate=False):
        if weights.dim() < 2 or NO_PRODUCT.search(name):
            continue
        rows, columns = weights.shape[-2:]
        is_conv1d = isinstance(model.get_submodule(name.rpartition(".")[0]), transformers.Conv1D)
        if is_conv1d or (weights.dim() == 3 and config.model_type in ("gpt_oss", "llama4_text")):
            rows, columns = columns, rows
        outputs[(columns, *weights.shape[:-2])] += rows
    return outputs


def read(gemmprof, directory):
    """The same from gemmprof, or its refusal."""
    command = [gemmprof, "ls", "--suite", str(directory), "--tokens", "1", "--format", "json"]
    listed = subprocess.run(command, check=False, capture_output=True, text=True)
    if listed.returncode != 0:
        return listed.stderr.strip()
    outputs = collections.Counter()
    for item in json.loads(listed.stdout)["items"]:
        problem = item["problem"]
        experts = map(int, re.findall(r"\d+", problem.get("variant", {}).get("groups", "")))
        outputs[(problem["K"], *experts)] += problem["M"] * problem["batch"] * item["calls"]
    return outputs


def judge(gemmprof, directory):
    ours = read(gemmprof, directory)
    if isinstance(ours, str):
        return "refused", ours
    theirs = built(json.loads((directory / "config.json").read_text()))
    if theirs is None:
        return "read, but not in transformers", ""
    if ours == theirs:
        return "agree", ""
    return "DIFFER", f"only here: {dict(ours - theirs)}; only there: {dict(theirs - ours)}"


def invented(scratch):
    for types in yaml.safe_load(FAMILIES.read_text())["families"]:
        family = types.split()[0]
        for label, sizes in (("defaults", {}), ("sized", SIZES)):
            directory = scratch / f"{family}-{label}"
            directory.mkdir()
            (directory / "config.json").write_text(
                json.dumps({"model_type": family, **sizes, **NEEDED.get(family, {})})
            )
            if family in transformers.CONFIG_MAPPING:
                yield directory


def main(gemmprof, *models):
    transformers.logging.set_verbosity_error()
    counts = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for directory in map(pathlib.Path, models) if models else invented(pathlib.Path(scratch)):
            outcome, detail = judge(gemmprof, directory)
            counts[outcome] += 1
            if outcome != "agree":
                print(f"{directory.name}: {outcome} {detail}")
    print(f"transformers {transformers.__version__}: {dict(counts)}")
    return int(counts["DIFFER"] > 0 or (not models and counts["refused"] > 0))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
