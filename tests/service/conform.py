"""conform.py OPENAPI EXCHANGE...: fails unless each response is one that the OpenAPI file describes."""
import json
import sys

import jsonschema

api = json.load(open(sys.argv[1]))

for name in sys.argv[2:]:
    first, _, rest = open(name, "rb").read().decode().partition("\n")
    method, status, path = first.split()
    head, _, body = rest.removeprefix("HTTP/1.1 100 Continue\r\n\r\n").partition("\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.split("\r\n")[1:])
    operation = api["paths"].get(path, {}).get(method.lower())
    if operation is None:
        assert status == ("405" if path in api["paths"] else "404"), first
        continue
    response = operation["responses"][status]
    for header, rule in response.get("headers", {}).items():
        assert header in headers or not rule.get("required"), f"{first}: no {header}"
    kind = headers["Content-Type"].split(";")[0]
    schema = response["content"][kind]["schema"] | {"components": api["components"]}
    jsonschema.Draft202012Validator(schema).validate(json.loads(body) if kind == "application/json" else body)
