"""Writes an OpenAPI description of WordPress's REST API, from the index that it serves at /wp-json/?context=help."""

import json
import re
import sys
from typing import Any

PARAMETER = re.compile(r"\(\?P<(\w+)>(?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)")
KEYWORDS = ("type", "enum", "format", "minimum", "maximum", "minLength", "maxLength", "default")


def schema_of(described: Any) -> dict[str, Any]:
    """WordPress writes JSON Schema of draft 3, with `required` on each field, and [] for an empty object."""
    if not isinstance(described, dict):
        return {}
    schema = {key: described[key] for key in KEYWORDS if key in described}
    if "items" in described:
        schema["items"] = schema_of(described["items"])
    if described.get("properties"):
        schema |= object_of(described["properties"])
    return schema


def object_of(fields: dict[str, Any]) -> dict[str, Any]:
    required = [name for name, field in fields.items() if isinstance(field, dict) and field.get("required") is True]
    properties = {name: schema_of(field) for name, field in fields.items()}
    return {"type": "object", "properties": properties, "required": required}


def operation_of(method: str, path: str, route: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    in_path = re.findall(r"\{(\w+)\}", path)
    others = {name: field for name, field in arguments.items() if name not in in_path}
    parameters = [{"name": name, "in": "path", "schema": schema_of(arguments.get(name))} for name in in_path]
    record = schema_of(route.get("schema")) | {"required": []}
    reply = {"type": "array", "items": record} if method == "GET" and "per_page" in arguments else record
    # The index does not say which status a route answers with.
    responses = {"2XX": {"content": {"application/json": {"schema": reply}}}, "4XX": {}}
    operation: dict[str, Any] = {"parameters": parameters, "responses": responses}
    if method in ("GET", "DELETE"):
        parameters += [
            {"name": name, "in": "query", "required": field.get("required", False), "schema": schema_of(field)}
            for name, field in others.items()
        ]
    elif others:
        operation["requestBody"] = {"content": {"application/json": {"schema": object_of(others)}}}
    return operation


paths: dict[str, dict[str, Any]] = {}
for pattern, described_route in json.load(sys.stdin)["routes"].items():
    template = PARAMETER.sub(r"{\1}", pattern)
    for endpoint in described_route["endpoints"]:
        for verb in endpoint["methods"]:
            made = operation_of(verb, template, described_route, endpoint["args"] or {})
            paths.setdefault(template, {})[verb.lower()] = made | {"tags": ["/".join(template.split("/")[1:4])]}
spec = {"openapi": "3.1.0", "info": {"title": "WordPress"}, "servers": [{"url": "/wp-json"}], "paths": paths}
json.dump(spec, sys.stdout)
