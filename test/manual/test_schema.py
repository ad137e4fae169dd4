"""A JSON Schema validator and `logchute validate` agree on pipeline files."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from clone import BINARY, ROOT, logchute
from jsonschema import Draft7Validator


@pytest.fixture(scope="module")
def editor() -> Draft7Validator:
    schema = json.loads(logchute("pipeline-schema"))
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def marks(editor: Draft7Validator, text: str) -> list[str]:
    as_json = json.loads(json.dumps(yaml.safe_load(text), default=str))  # An editor takes a time for text.
    return [f"{error.json_path}: {error.message}" for error in editor.iter_errors(as_json)]


def test_every_shipped_and_documented_pipeline_fits(editor: Draft7Validator) -> None:
    files = [*ROOT.glob("pipelines/*.yaml"), ROOT / "cmd/logchute/starter/pipeline.yaml"]
    pipelines = [file.read_text() for file in files]
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        pipelines += re.findall(r"(?ms)^```yaml\n(name: .*?)^```", page.read_text())
    assert len(pipelines) > 20
    for text in pipelines:
        assert marks(editor, text) == [], text


@pytest.mark.parametrize(
    ("keys", "valid"),
    [
        ("tasks: 2", True),
        ("tasks: '2'", True),
        ("tasks: '${UNSET:-2}'", True),
        ("tasks: null", True),
        ("flush: {every: 1d12h, size: 512KiB}", True),
        ("flush: {size: 4096000}", True),
        ("adopt: 'yes'", True),
        ("partition: {time: ts, by: hour, fields: country}", True),
        ("transforms: [{filter: a > 1}, {set: {b: 1}}, {rename: {c: d}}, {drop: [e, f]}]", True),
        ("taks: 2", False),
        ("tasks: two", False),
        ("flush: {every: 30}", False),
        ("flush: {size: big}", False),
        ("flush: 30s", False),
        ("adopt: maybe", False),
        ("compression: lzma", False),
        ("paths: [a source's key]", False),
        ("transforms: [{keep: a}]", False),
        ("transforms: [{filter: a > 1, drop: b}]", False),
    ],
)
def test_both_judge_a_sink_alike(editor: Draft7Validator, tmp_path: Path, keys: str, valid: bool) -> None:
    file = tmp_path / "pipeline.yaml"
    file.write_text(f"name: p\nsinks:\n  - name: s\n    type: parquet\n    topics: t\n    path: out\n    {keys}\n")
    validate = subprocess.run([BINARY, "validate", file], capture_output=True, text=True, check=False)
    assert (validate.returncode == 0) == valid, validate.stderr
    assert (marks(editor, file.read_text()) == []) == valid


@pytest.mark.parametrize(
    "text", ["name: p", "sinks: [{name: s, type: parquet, topics: t, path: out}]", "name: p\nsinks: [{name: s}]"]
)
def test_a_missing_key_is_marked(editor: Draft7Validator, text: str) -> None:
    assert marks(editor, text)
