#!/usr/bin/env python3
"""Generates CEL rules, and compares crdgate's answers with those of an API server.

Three things are compared: whether a rule compiles; the largest maxItems under which it fits the cost
limit; and whether it holds, is false or fails on a value. The server gets only dry runs.
"""

from __future__ import annotations

import argparse
import json
import random
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

Json = Any
Verdicts = dict[int, str]

BATCH = 100
COST_LIMIT = 10_000_000
GRAMMAR = json.loads(Path(__file__).with_name("cel-grammar.json").read_text())


def expression(rng: random.Random, kind: str, depth: int, scope: dict[str, str]) -> str:
    """Fills in a template. A hole is `«kind»`, or `«kind x=kind»` where it brings a variable into scope."""
    if rng.random() < 0.015:
        kind = rng.choice(list(GRAMMAR["templates"]))
    variables = [name for name, bound in scope.items() if bound == kind]
    if variables and rng.random() < 0.5:
        return rng.choice(variables)
    is_leaf = depth <= 0 or rng.random() < 0.15
    templates: list[str] = GRAMMAR["templates"][kind]
    template = rng.choice([text for text in templates if ("«" not in text) == is_leaf] or (templates[:1] if depth < 0 else templates))

    def fill(hole: re.Match[str]) -> str:
        inner, *bindings = hole[1].split()
        return expression(rng, inner, depth - 1, scope | dict(binding.split("=") for binding in bindings))

    return re.sub("«(.*?)»", fill, template)


def subject(rng: random.Random, bounds: dict[str, list[int | None]]) -> Json:
    """The schema of `self`, with each bound that it leaves open drawn at random."""

    def draw(node: dict[str, Json]) -> dict[str, Json]:
        return node | {key: rng.choice(bounds[key]) for key in bounds if key in node}

    return json.loads(json.dumps(GRAMMAR["schema"]), object_hook=draw)


def crd(nodes: dict[int, Json]) -> str:
    schema = {"type": "object", "properties": {f"r{index}": node for index, node in nodes.items()}}
    return json.dumps({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "probes.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Cluster",
            "names": {"plural": "probes", "kind": "Probe"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
        },
    })


class Comparison:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.tally: Counter[str] = Counter()

    def ours(self, nodes: dict[int, Json]) -> Verdicts:
        command = [self.options.binary, "check", "-", "--output", "json", "--kube-version", self.options.kube_version]
        verdicts: Verdicts = {}
        for finding in json.loads(subprocess.run(command, input=crd(nodes), capture_output=True, text=True).stdout)["findings"]:
            place = re.search(r"\.r(\d+)\.", finding.get("path", ""))
            if place and finding["rule"].startswith("definition/") and finding["rule"] != "definition/cel-total-cost":
                ran = "fails" if "fails to run" in finding["message"] else "false"
                named = {"definition/cel-cost": "too dear", "definition/invalid-default": ran}
                verdicts[int(place[1])] = named.get(finding["rule"], "invalid")
        return verdicts

    def theirs(self, nodes: dict[int, Json]) -> Verdicts:
        command = [self.options.kubectl, "--kubeconfig", self.options.kubeconfig, "create", "--dry-run=server", "--validate=false", "-f", "-"]
        errors = subprocess.run(command, input=crd(nodes), capture_output=True, text=True).stderr
        if errors and "is invalid" not in errors:
            sys.exit(errors)
        verdicts: Verdicts = {}
        for index, cause in re.findall(r"^(?:\* |The .*?invalid: )spec\S*?\[r(\d+)\](.*)", errors, re.MULTILINE):
            if cause.startswith(".default"):
                verdicts[int(index)] = "false" if cause.endswith('": no') or cause.endswith("value: no") else "fails"
            elif "contributed to" not in cause:
                verdicts[int(index)] = "too dear" if "exceeds budget" in cause else "invalid"
        return verdicts

    def compare(self, topic: str, rules: list[str], nodes: dict[int, Json], note: Json = "") -> Verdicts:
        ours, theirs = self.ours(nodes), self.theirs(nodes)
        for index in nodes:
            got, wanted = ours.get(index, "ok"), theirs.get(index, "ok")
            self.tally[f"{topic}: {wanted if got == wanted else 'DISAGREE'}"] += 1
            if got != wanted:
                print(f"{topic}: crdgate {got}, server {wanted}: {rules[index]}\n    {json.dumps(note, ensure_ascii=False)}")
        return ours | theirs

    def batch(self, rng: random.Random) -> None:
        rules = [expression(rng, "rule", rng.randint(2, 5), {}) for _ in range(BATCH)]
        sizes: list[int | None] = [None, 3, 10, 64, 1000]
        schema = subject(rng, {"maxLength": sizes, "maxItems": sizes, "maxProperties": sizes})

        def carrying(index: int, schema: Json) -> Json:
            return schema | {"x-kubernetes-validations": [{"rule": rules[index], "message": "no"}]}

        def repeated(counts: dict[int, int]) -> dict[int, Json]:
            keyed = {"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["i"]}
            return {index: keyed | {"maxItems": count, "items": carrying(index, schema)} for index, count in counts.items()}

        refused = self.compare("compiles", rules, repeated(dict.fromkeys(range(BATCH), 0)))
        fitting = {index: 0 for index in range(BATCH) if index not in refused}
        for bit in reversed(range(COST_LIMIT.bit_length())):
            too_dear = self.ours(repeated({index: count + (1 << bit) for index, count in fitting.items()}))
            fitting = {index: count + (index not in too_dear) * (1 << bit) for index, count in fitting.items()}
        self.compare("at the cost limit", rules, repeated(fitting))
        self.compare("past the cost limit", rules, repeated({index: count + 1 for index, count in fitting.items()}))

        schema = subject(rng, {"maxLength": [40], "maxItems": [5], "maxProperties": [5]})
        refused = self.theirs({index: carrying(index, schema) for index in fitting})
        for _ in range(3):
            value = {name: rng.choice(choices) for name, choices in GRAMMAR["values"].items() if name == "i" or rng.random() < 0.93}
            nodes = {index: carrying(index, schema) | {"default": value} for index in fitting if index not in refused}
            self.compare("runs", rules, nodes, value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--kubeconfig", required=True)
    parser.add_argument("--kubectl", default="kubectl")
    parser.add_argument("--kube-version", default="1.34", help="the release of the server")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--batches", type=int, default=10, help=f"of {BATCH} rules each")
    options = parser.parse_args()
    comparison = Comparison(options)
    for batch in range(options.batches):
        comparison.batch(random.Random(f"{options.seed}/{batch}"))
    for outcome, count in sorted(comparison.tally.items()):
        print(f"{count:7} {outcome}")
    sys.exit(any("DISAGREE" in outcome for outcome in comparison.tally))


if __name__ == "__main__":
    main()
