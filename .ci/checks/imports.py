"""Judges `throng import` from outside: by lxml, jsonschema, Hurl's parser and real servers."""

import importlib
import json
import os
import re
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

etree, jsonschema, yaml = (importlib.import_module(name) for name in ("lxml.etree", "jsonschema", "yaml"))
THRONG = os.environ["THRONG"]
# The requests that libxml2 cannot validate, by WSDL. Any other must be valid.
UNJUDGED = {
    # libxml2 refuses the schema.
    "builtin-types-builtin_types.wsdl": 2,
    "onvif-devicemgmt.wsdl": 82,
    # The WSDL uses an element that it never declares.
    "amazon-fps-amazon.wsdl": 1,
    # The wrapper of the rpc style is in no schema.
    "axis-marshall2-marshall2.wsdl": 27,
    "cxf-header-rpc-header_rpc_lit.wsdl": 4,
    "cxf-rpc-lit-hello_world_rpc_lit.wsdl": 4,
    "telefonkatalogen-telefonkatalogen.wsdl": 1,
}
XSD = "{http://www.w3.org/2001/XMLSchema}"
XML_LANG = f"""<schema xmlns="{XSD[1:-1]}" targetNamespace="http://www.w3.org/XML/1998/namespace">
<attribute name="lang" type="string"/></schema>"""
# A value of each shape that a run makes up.
UNIQUE = {
    "unique": "t3f2b8c1e",
    "unique_email": "t3f2b8c1e@example.test",
    "unique_upper": "T3F2B8C1E",
    "unique_uuid": "9c4e2d7b-1f60-4a85-b3d9-6e8a0c5f7b21",
    "unique_number": "1073741824",
}


def throng(*arguments: object, exits: tuple[int, ...] = (0,)) -> str:
    done = subprocess.run([THRONG, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode in exits, f"{arguments}: {done.returncode}\n{done.stdout[-2000:]}{done.stderr[-2000:]}"
    return done.stdout


def schema_of(folder: Path) -> Any:
    """All schemas of an import as one, or None if libxml2 cannot compile them."""
    by_namespace: dict[str, list[Any]] = {}
    for document in json.loads((folder / "imported.json").read_text())["documents"]:
        text = re.sub(r"^\s*<\?xml.*?\?>", "", document["source"]["text"].lstrip("\ufeff"))
        for schema in etree.fromstring(text).iter(XSD + "schema"):
            by_namespace.setdefault(schema.get("targetNamespace", ""), []).append(schema)
    by_namespace.setdefault("http://www.w3.org/XML/1998/namespace", [etree.fromstring(XML_LANG)])
    files = {namespace: folder / f"namespace{number}.xsd" for number, namespace in enumerate(by_namespace)}

    def imports(own: str | None) -> list[Any]:
        others = ((namespace, file) for namespace, file in files.items() if namespace != own)
        names = (({"namespace": namespace} if namespace else {}, file) for namespace, file in others)
        return [etree.Element(XSD + "import", schemaLocation=str(file), **name) for name, file in names]

    for namespace, schemas in by_namespace.items():
        whole = etree.Element(XSD + "schema", **({"targetNamespace": namespace} if namespace else {}))
        for number, schema in enumerate(schemas):
            schema[:] = imports(namespace) + [it for it in schema if it.tag not in (XSD + "import", XSD + "include")]
            part = files[namespace].with_suffix(f".{number}.xsd")
            part.write_bytes(etree.tostring(schema, with_tail=False))
            etree.SubElement(whole, XSD + "include", schemaLocation=str(part))
        files[namespace].write_bytes(etree.tostring(whole))
    root = etree.Element(XSD + "schema", targetNamespace="urn:all")
    root.extend(imports(None))
    try:
        return etree.XMLSchema(root)
    except etree.XMLSchemaParseError as error:
        print(f"{folder.name}: libxml2 refuses the schema: {str(error)[:150]}")
        return None


def judge_envelopes(folder: Path, counts: Counter[str]) -> None:
    texts = "".join(file.read_text() for file in folder.glob("*.hurl"))
    samples = UNIQUE | dict(re.findall(r'# throng: without (\S+) use "?([^"\n]*)', texts))
    envelopes = re.findall(r"# throng: name (?!before|after).*\n(?:[^`].*\n)+```xml\n([^`]*)```", texts)
    literal = [envelope for envelope in envelopes if "encodingStyle" not in envelope]
    schema: Any = schema_of(folder) if literal else None
    for envelope in literal:
        root = etree.fromstring(
            re.sub(r"\{\{(\w+)\}\}", lambda it: samples.get(it[1].removeprefix("new_"), "1"), envelope)
        )
        errors = []
        for element in root[-1] if schema else ():
            if not schema.validate(etree.fromstring(etree.tostring(element))):
                errors.append(schema.error_log[0].message)
        # `UNJUDGED` lists how many of these each WSDL has, and why.
        if not schema or any("No matching global declaration" in error for error in errors):
            counts[f"unjudged in {folder.name}"] += 1
        else:
            counts["invalid" if errors else "valid"] += 1
            print(*(f"{folder.name}: {error[:200]}\n" for error in errors), end="")


class Sink(BaseHTTPRequestHandler):
    """Keeps JSON bodies, and answers with every id that a chained request could want."""

    bodies: list[tuple[str, str, Any]] = []

    def answer(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if "json" in self.headers.get("Content-Type", ""):
            self.bodies.append((self.command.lower(), self.path.split("?")[0], json.loads(body)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"id": 7, "username": "ann"}')

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, format: str, *args: Any) -> None:
        pass


def judge_json(file: Path, folder: Path, counts: Counter[str]) -> None:
    spec, Sink.bodies = yaml.safe_load(file.read_text()) if file.suffix == ".yaml" else json.loads(file.read_text()), []
    with ThreadingHTTPServer(("127.0.0.1", 0), Sink) as sink:
        threading.Thread(target=sink.serve_forever, args=(0.01,)).start()
        throng("run", folder, "--destructive", f"--variable=base=http://127.0.0.1:{sink.server_port}", exits=(0, 4))
        sink.shutdown()
    is_new = spec.get("openapi", "").startswith("3.1")
    validator = jsonschema.Draft202012Validator if is_new else jsonschema.Draft4Validator
    for method, path, body in Sink.bodies:
        fitting = [
            it
            for it in spec["paths"]
            if method in spec["paths"][it] and re.search(re.sub(r"\{.*?\}", "[^/]+", it) + "$", path)
        ]
        operation = spec["paths"][max(fitting, key=lambda it: (it.count("/"), -it.count("{")))][method]
        holder = next((it for it in operation.get("parameters", []) if it.get("in") == "body"), None)
        if holder is None:
            declared = operation["requestBody"]
            if "$ref" in declared:
                declared = spec["components"]["requestBodies"][declared["$ref"].rsplit("/")[-1]]
            holder = next(media for kind, media in declared["content"].items() if "json" in kind)
        error = next(validator({**spec, "allOf": [holder["schema"]]}).iter_errors(body), None)
        # The two branches of this body's `oneOf` have the same rules, so nothing fits exactly one.
        is_impossible = path.endswith("/potentially-undefined-formData")
        counts["valid" if not error else "impossible" if is_impossible else "invalid"] += 1
        if error:
            print(f"{file.name} {method} {path}: {error.message[:200]}")


def is_hurl(folder: Path) -> bool:
    """Hurl parses a whole file before it sends anything, and with no `base` it sends nothing."""
    files = [file for file in folder.rglob("*.hurl") if file.stat().st_size < 300_000]
    return not files or subprocess.run(["hurl", "--no-output", *files], capture_output=True).returncode != 2


def corpus(specs: Path, scratch: Path) -> None:
    xml: Counter[str] = Counter()
    bodies: Counter[str] = Counter()
    operations = 0
    extras = ("--robustness", "--interop", "--boundaries")
    for name, known in json.loads((specs / "wsdl/operations.json").read_text()).items():
        folder, offline = scratch / name.replace("/", "-"), ("--offline", "--catalog", specs / "wsdl/catalog.json")
        throng("import", specs / "wsdl" / name, "-o", folder, *offline, *extras * (known["zeep"] < 30))
        cases = sum(file.read_text().count("# throng: case ") for file in folder.glob("*.hurl"))
        assert cases >= known["zeep"] and is_hurl(folder), name
        operations += cases
        judge_envelopes(folder, xml)
        throng("lint", specs / "wsdl" / name, *offline, exits=(0, 4))
    for file in sorted(specs.glob("openapi/*.[jy]*")):
        throng("import", file, "-o", scratch / file.name, "--offline")
        judge_json(file, scratch / file.name, bodies)
        throng("import", file, "-o", scratch / file.name, "--offline", *extras)
        throng("lint", scratch / file.name, "--strict", "--variable=base=http://127.0.0.1:1")
        assert is_hurl(scratch / file.name), file
    print(f"{operations} SOAP operations; literal requests {dict(xml)}; JSON bodies {dict(bodies)}")
    assert operations >= 3750 and xml["valid"] > 3000 and bodies["valid"] > 20
    assert xml["invalid"] == bodies["invalid"] == 0 and bodies["impossible"] <= 1
    unjudged = {key.removeprefix("unjudged in "): count for key, count in xml.items() if key.startswith("unjudged")}
    assert unjudged == UNJUDGED, unjudged


def mocks(specs: Path, scratch: Path) -> None:
    """zeep reads each WSDL from its mock and calls it, and the mock must pass the tests made from that WSDL."""
    zeep, calls = importlib.import_module("zeep"), 0
    for name, operation, arguments in (
        ("wsdl/blz/blz_service.wsdl", "getBank", ["70070010"]),
        ("wsdl/cxf-rpc-lit/hello_world_rpc_lit.wsdl", "greetMe", ["Ann"]),
        ("wsdl/cxf-soap12/hello_world_soap12.wsdl", "sayHi", []),
        ("wsdl/wcf-rio2/rio2.wsdl", "GetSessionState", []),
        ("wsdl/cxf-mtom/mtom_xop.wsdl", "testXop", ["a", b"bytes"]),
        ("servers/php/orders.wsdl", "echo", ["Ann"]),
    ):
        offline = ["--offline", f"--catalog={specs}/wsdl/catalog.json"]
        command = [THRONG, "mock", str(specs / name), "--listen=127.0.0.1:0", *offline]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as mock:
            try:
                assert mock.stdout
                origin = mock.stdout.readline().split()[-1]
                transport = zeep.Transport()
                # The WSDLs name real hosts, and zeep is to reach nothing but the mock.
                transport.session.adapters = {origin + "/": transport.session.adapters["http://"]}
                client = zeep.Client(origin + "/?wsdl", transport=transport)
                assert client.service[operation](*arguments) is not None, name
                throng("import", origin + "/?wsdl", "-o", scratch / str(calls))
                throng("run", scratch / str(calls), "--destructive")
                calls += 1
            finally:
                mock.terminate()
    print(f"zeep called the mocks of {calls} WSDLs")


def servers(scratch: Path, urls: list[str]) -> None:
    def run(number: int, *flags: str) -> Any:
        folder, report = scratch / str(number), scratch / f"{number}.json"
        throng("import", urls[number], "-o", folder, *flags)
        throng("run", folder, "--jobs=4", "--json", report, exits=(4,) if flags else (0,))
        return json.loads(report.read_text())

    for number, count in enumerate((6, 6, 6, 4)):
        successes = next(row for row in run(number)["covered"] if row["measure"] == "successes")
        assert successes["covered"] == successes["total"] == count, urls[number]
    short = {"a body shorter than its length"}
    traces = {"a chunked body", "ill-formed XML", "200 nested elements", "a DOCTYPE with an entity"}
    traces |= {"a wrong envelope namespace", "an unknown mustUnderstand header", "an unknown operation"}
    expected = {1: (short | {"an empty body", "50,000 nested elements"}, traces), 2: (short, set()), 3: (short, set())}
    with ThreadPoolExecutor() as pool:
        for number, report in zip(expected, pool.map(lambda it: run(it, "--robustness"), expected), strict=True):
            found = tuple(
                {it["subject"].rsplit(": ")[-1] for it in report["findings"] if words in it["message"]}
                for words in ("the server hangs", "stack trace")
            )
            assert found == expected[number], (urls[number], found)
    print("22 operations got a normal reply, and the known hangs and traces were found")


if sys.argv[1] == "corpus":
    corpus(Path(sys.argv[2]), Path(sys.argv[3]))
    mocks(Path(sys.argv[2]), Path(sys.argv[3]) / "mocks")
else:
    servers(Path(sys.argv[2]), sys.argv[3:])
