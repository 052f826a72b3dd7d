"""What the tests need to talk to a deployment."""

import json
import time
import urllib.error
import urllib.request

opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(method, url, body=None, headers=None):
    """(status, body). The body is parsed if it is JSON."""
    assert url.startswith("http://127.0.0.1:"), url
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    try:
        reply = opener.open(urllib.request.Request(url, data, headers or {}, method=method), timeout=60)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        raw = reply.read()
    return reply.status, json.loads(raw) if raw and "json" in reply.headers.get("content-type", "") else raw


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


class Client:
    def __init__(self, url, token):
        self.url, self.token = url, token

    def call(self, method, path, body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return fetch(method, self.url + path, body, {"Authorization": f"Bearer {self.token}"} | headers)

    def ok(self, method, path, body=None, **headers):
        status, reply = self.call(method, path, body, **headers)
        assert status < 300, (status, reply)
        return reply

    def create(self, prompt, model, **fields):
        body = {"model": model, "prompt": prompt} | fields
        return self.ok("POST", "/v1/tasks", body, idempotency_key=str(time.monotonic_ns()))["id"]

    def task(self, task_id):
        return self.ok("GET", f"/v1/tasks/{task_id}")

    def tenant(self, name):
        self.ok("PUT", f"/admin/v1/tenants/{name}", {"plan": "pro", "budget": {"limit": "100", "period": "total"}})
        return Client(self.url, self.ok("POST", f"/admin/v1/tenants/{name}/keys")["key"])
