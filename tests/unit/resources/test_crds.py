import json
from pathlib import Path

import pytest

from tradewind.resources.crds import crd, crd_files, schema_tree
from tradewind.resources.fields import PRESERVE_UNKNOWN
from tradewind.resources.kinds import KINDS

ROOT = Path(__file__).parents[3]

every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


def version_of(kind):
    return crd(kind)["spec"]["versions"][0]


def walk(schema, path=""):
    yield path, schema
    for name, child in schema.get("properties", {}).items():
        yield from walk(child, f"{path}.{name}")
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            yield from walk(schema[key], f"{path}[]")


def test_committed_crds_match_the_models():
    committed = {file.name: file.read_text() for file in (ROOT / "crds").glob("*.yaml")}
    generated = crd_files()
    stale = [name for name in committed.keys() | generated.keys() if committed.get(name) != generated.get(name)]
    assert not stale, "run `make generate`"


@every_kind
def test_crd_fits_in_the_annotation_of_a_client_side_apply(kind):
    assert len(json.dumps(crd(kind))) < 256 * 1024


@every_kind
def test_schema_is_structural(kind):
    for path, node in walk(version_of(kind)["schema"]["openAPIV3Schema"]):
        assert "type" in node or node.get(PRESERVE_UNKNOWN), path
        assert not node.keys() & {"$ref", "anyOf", "const", "title", "exclusiveMinimum", "exclusiveMaximum"}, path
        assert not {"properties", "additionalProperties"} <= node.keys(), path


@every_kind
def test_every_field_is_explained_and_bounded(kind):
    for path, node in (*walk(schema_tree(kind.spec)), *walk(schema_tree(kind.status))):
        assert all(field.get("description") for field in node.get("properties", {}).values()), path
        if "enum" not in node and "properties" not in node:
            bound = {"string": "maxLength", "array": "maxItems", "object": "maxProperties"}.get(node["type"])
            assert bound is None or bound in node, path


@every_kind
def test_columns_show_fields_that_exist(kind):
    version = version_of(kind)
    paths = {path for path, _ in walk(version["schema"]["openAPIV3Schema"])} | {".metadata.creationTimestamp"}
    for column in version["additionalPrinterColumns"]:
        assert column["jsonPath"].replace('[?(@.type=="Ready")]', "[]") in paths


@every_kind
def test_the_api_server_adds_no_default_to_a_spec(kind):
    spec = version_of(kind)["schema"]["openAPIV3Schema"]["properties"]["spec"]
    assert [path for path, node in walk(spec) if "default" in node] == []
