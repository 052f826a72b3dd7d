"""The makers' own SDKs against the sandbox, so that its formats are checked by code that we did not write."""

import http.server
import json
import os
import queue
import subprocess
import threading
from pathlib import Path
from types import SimpleNamespace

import openai
import pytest
import replicate
import runwayml
from replicate.exceptions import ReplicateError
from replicate.webhook import WebhookSigningSecret

from client import fetch, until
from stack import BINARIES


@pytest.fixture
def sandbox(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    command = [BINARIES / "reelq", "sandbox", "--port", "0", "--render", "1s"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url, key, secret = (process.stdout.readline().split(": ")[1].strip() for _ in range(3))
            yield SimpleNamespace(url=url, key=key, secret=secret)
        finally:
            process.kill()


@pytest.fixture
def inbox():
    received = queue.Queue()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            received.put((dict(self.headers), self.rfile.read(int(self.headers["content-length"])).decode()))
            self.send_response(204)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}/", next=lambda: received.get(timeout=20))
        server.shutdown()


def is_video(link):
    return fetch("GET", link)[1][4:8] == b"ftyp"


def test_replicates_sdk(sandbox, inbox):
    predictions = replicate.Client(sandbox.key, base_url=sandbox.url).predictions
    done = predictions.create(model="acme/video", input={"prompt": "cat"}, webhook=inbox.url)
    failed = predictions.create(version="abc", input={"prompt": "dog [fail]"})
    slow = predictions.create(model="acme/video", input={"prompt": "bird [slow]"})
    done.wait()
    failed.wait()
    slow.cancel()
    assert [done.status, failed.status, slow.status] == ["succeeded", "failed", "canceled"]
    assert is_video(done.output)
    assert [listed.id for listed in predictions.list().results] == [slow.id, failed.id, done.id]
    headers, body = inbox.next()
    replicate.webhooks.validate(headers=headers, body=body, secret=WebhookSigningSecret(key=sandbox.secret))
    assert json.loads(body)["id"] == done.id
    with pytest.raises(ReplicateError) as refusal:
        predictions.create(model="acme/video", input={"prompt": "[reject]"})
    assert refusal.value.status == 422


def test_runways_sdk(sandbox):
    client = runwayml.RunwayML(api_key=sandbox.key, base_url=sandbox.url, _strict_response_validation=True)
    order = {"model": "gen4.5", "ratio": "1280:720", "duration": 5}
    frame = [{"uri": "data:image/png;base64,AAAA", "position": "first"}]
    done = client.image_to_video.create(prompt_text="cat", prompt_image=frame, **order)
    failed = client.text_to_video.create(prompt_text="dog [fail]", **order)
    slow = client.text_to_video.create(prompt_text="bird [slow]", **order)
    until(lambda: client.tasks.retrieve(failed.id).status == "FAILED")
    done, failed, slow = (client.tasks.retrieve(task.id) for task in (done, failed, slow))
    assert is_video(done.output[0])
    assert (failed.failure_code, failed.cost.credits) == ("SAFETY.INPUT.TEXT", done.cost.credits)
    assert 0 < slow.progress < 1
    assert "gen4.5" in client.organization.retrieve().tier.models
    with pytest.raises(runwayml.AuthenticationError):
        client.with_options(api_key="wrong").tasks.retrieve(done.id)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_openais_sdk(sandbox):
    videos = openai.OpenAI(base_url=f"{sandbox.url}/v1", api_key=sandbox.key).videos
    done, failed = (videos.create_and_poll(model="sora-2", prompt=prompt) for prompt in ("cat", "dog [fail]"))
    assert (done.status, failed.status, failed.error.message) == ("completed", "failed", "content moderation")
    assert videos.download_content(done.id).read()[4:8] == b"ftyp"
    with pytest.raises(openai.BadRequestError):
        videos.create(model="sora-2", prompt="[reject]")


@pytest.mark.parametrize("script", ["openrouter.mjs", "fal.mjs"])
def test_the_javascript_sdks(sandbox, script):
    """`tests/run` installs them beside the build."""
    source = (Path(__file__).parent.parent / "sdks" / script).read_text()
    environment = {"PATH": os.environ["PATH"], "SANDBOX_URL": sandbox.url, "SANDBOX_KEY": sandbox.key}
    node = ["node", "--input-type=module"]
    subprocess.run(node, input=source, text=True, cwd=BINARIES.parent / "sdks", env=environment, timeout=60, check=True)


def test_a_client_generated_from_the_openapi_document_compiles(tmp_path):
    root = Path(__file__).parent.parent.parent
    modules = BINARIES.parent / "sdks/node_modules"
    (tmp_path / "node_modules").symlink_to(modules)
    (tmp_path / "client.mts").write_text((root / "tests/sdks/generated.ts").read_text())
    generate = [modules / ".bin/openapi-typescript", root / "docs/openapi.json", "--output", "reelq.d.ts"]
    subprocess.run(generate, cwd=tmp_path, timeout=120, check=True)
    compile_it = [modules / ".bin/tsc", "--strict", "--noEmit", "--module", "nodenext", "client.mts"]
    subprocess.run(compile_it, cwd=tmp_path, timeout=120, check=True)
