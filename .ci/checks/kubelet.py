"""Stands in for the kubelets of two nodes: runs each Job pod's command as a process, and serves its log.

Usage: kubelet.py API_URL TOKEN FOLDER THRONG. FOLDER holds cert.pem and key.pem, and gets a folder for each pod.
"""

import base64
import json
import re
import ssl
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

API, TOKEN, FOLDER, THRONG = sys.argv[1], sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4])
TRUST = ssl.create_default_context(cafile=FOLDER / "cert.pem")
PROCESSES: dict[str, subprocess.Popen[bytes]] = {}


def call(method: str, path: str, body: Json | None = None) -> Json:
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": kind}
    content = json.dumps(body).encode() if body else None
    request = urllib.request.Request(f"{API}/api/v1/{path}", content, headers, method=method)
    with urllib.request.urlopen(request, context=TRUST) as response:
        return dict(json.load(response))


class Logs(BaseHTTPRequestHandler):
    """/containerLogs/NAMESPACE/POD/CONTAINER. A file named `cut` in the pod's folder breaks the stream once."""

    def do_GET(self) -> None:
        name = self.path.split("/")[3]
        self.send_response(200)
        self.end_headers()
        cut = FOLDER / name / "cut"
        with (FOLDER / name / "log").open("rb") as log:
            while not cut.exists():
                has_ended = PROCESSES[name].poll() is not None
                self.wfile.write(log.read())
                if has_ended:
                    return
                time.sleep(0.05)
        cut.unlink()


def register(name: str, port: int) -> None:
    room = {"cpu": "8", "memory": "8Gi", "pods": "50"}
    status = {
        "capacity": room,
        "allocatable": room,
        "conditions": [{"type": "Ready", "status": "True"}],
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
    }
    call("POST", "nodes", {"metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}}, "status": status})


def field(pod: Json, source: Json) -> str:
    kind, key = re.findall(r"metadata\.(\w+)\['(.*)'\]", source["fieldRef"]["fieldPath"])[0]
    return str(pod["metadata"][kind].get(key, ""))


def mount(pod: Json, folder: Path, with_secrets: bool) -> None:
    for source in pod["spec"]["volumes"][0]["projected"]["sources"]:
        for item in source.get("downwardAPI", {}).get("items", []):
            (folder / "next").write_text(field(pod, item))
            (folder / "next").replace(folder / item["path"])
        if with_secrets and "secret" in source:
            secret = call("GET", f"namespaces/{pod['metadata']['namespace']}/secrets/{source['secret']['name']}")
            for key, content in secret["data"].items():
                (folder / key).write_bytes(base64.b64decode(content))


def start(pod: Json, folder: Path) -> subprocess.Popen[bytes]:
    container = pod["spec"]["containers"][0]
    mount(pod, folder, with_secrets=True)
    command = [word.replace(container["volumeMounts"][0]["mountPath"], str(folder)) for word in container["command"]]
    environment = {each["name"]: each.get("value") or field(pod, each["valueFrom"]) for each in container["env"]}
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, executable=THRONG, env=environment, cwd="/", stdout=log, stderr=log)
    (folder / "pid").write_text(str(process.pid))
    return process


def state_of(pod: Json) -> tuple[str, Json]:
    name = pod["metadata"]["name"]
    if not pod["spec"]["containers"][0]["image"].startswith("throng:"):
        return "Pending", {"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}}
    (FOLDER / name).mkdir(exist_ok=True)
    if name not in PROCESSES:
        PROCESSES[name] = start(pod, FOLDER / name)
    mount(pod, FOLDER / name, with_secrets=False)
    status = PROCESSES[name].poll()
    if status is None:
        return "Running", {"running": {}}
    ending = {"exitCode": 128 - status if status < 0 else status, "reason": "Error" if status else "Completed"}
    return "Failed" if status else "Succeeded", {"terminated": ending}


def tend(pod: Json) -> None:
    name = pod["metadata"]["name"]
    path = f"namespaces/{pod['metadata']['namespace']}/pods/{name}"
    phase, state = state_of(pod)
    if phase != pod["status"]["phase"] or "containerStatuses" not in pod["status"]:
        container = {key: pod["spec"]["containers"][0][key] for key in ("name", "image")}
        statuses = [{**container, "state": state, "ready": phase == "Running", "restartCount": 0}]
        call("PATCH", f"{path}/status", {"status": {"phase": phase, "containerStatuses": statuses}})
    if "deletionTimestamp" in pod["metadata"]:
        if phase == "Running":
            PROCESSES[name].terminate()
        else:
            call("DELETE", path, {"gracePeriodSeconds": 0})


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Logs)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(FOLDER / "cert.pem", FOLDER / "key.pem")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for name in ("left", "right"):
        register(name, server.server_port)
    while True:
        for pod in call("GET", "pods?labelSelector=batch.kubernetes.io/job-name")["items"]:
            try:
                if pod["spec"].get("nodeName"):
                    tend(pod)
            except urllib.error.HTTPError as error:
                print(pod["metadata"]["name"], error.read(), file=sys.stderr)
        time.sleep(0.2)


if __name__ == "__main__":
    main()
