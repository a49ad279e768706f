"""A model's JSON Schema as one tree, with no references and no unions."""

from typing import Any

from tradewind.resources.fields import Model

JsonSchema = dict[str, Any]


def schema_tree(model: type[Model]) -> JsonSchema:
    """Each object that comes from a model names it under `model`."""
    root = model.model_json_schema()
    definitions = root.pop("$defs", {})
    models = {subclass.__name__: subclass for subclass in _subclasses(Model)}

    def expand(node: JsonSchema) -> JsonSchema:
        node = dict(node)
        if "anyOf" in node:
            [only] = (choice for choice in node.pop("anyOf") if choice != {"type": "null"})
            return expand(only | node)
        if "$ref" in node:
            return expand(definitions[node.pop("$ref").rpartition("/")[2]] | node)
        if "properties" in node:
            node["model"] = models[node["title"]]
            node["properties"] = {name: expand(field) for name, field in node["properties"].items()}
        for key in ("items", "additionalProperties"):
            if isinstance(node.get(key), dict):
                node[key] = expand(node[key])
        return node

    return expand(root)


def _subclasses(model: type[Model]) -> list[type[Model]]:
    return [found for child in model.__subclasses__() for found in (child, *_subclasses(child))]
