"""The console in Chromium."""

import re
import signal

import pytest
from playwright.sync_api import expect

from client import Client, until

MARKUP = '<img src=x onerror="document.title=1"><b id=injected>bold</b> [lose]'
expect.set_options(timeout=20_000)


def sign_in(page, url, key, path="/"):
    page.goto(f"{url}/admin/console#key={key}")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    page.goto(f"{url}/admin/console#{path}")
    return page


def operator(demo, name, role):
    return demo.admin.ok("POST", "/admin/v1/keys", {"name": name, "role": role})["key"]


def lost(client, prompt="[lose]", **fields):
    task_id = client.create(prompt, "kling", **fields)
    until(lambda: client.task(task_id)["needs_review"])
    return task_id


def confirm(page, *values):
    dialog = page.get_by_role("dialog")
    for field, value in zip(dialog.get_by_role("textbox").all(), values, strict=True):
        field.fill(value)
    if dialog.get_by_role("button", name="Next").count():
        dialog.get_by_role("button", name="Next").click()
    dialog.get_by_role("button", name="Confirm").click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def test_a_task_is_resolved_by_keyboard_and_markup_stays_text(demo, page):
    task_id = lost(demo.tenant, MARKUP, user="<i id=injected>ann</i>")
    page.goto(f"{demo.url}/admin/console/")
    page.get_by_label("Admin key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("This is not an admin key.")).to_be_visible()
    page.get_by_label("Admin key").fill(demo.admin.token)
    page.keyboard.press("Enter")
    expect(page.get_by_text("1 held for submits with no clear answer")).to_be_visible()

    page.get_by_role("link", name="Review").press("Enter")
    page.get_by_role("link", name=task_id).press("Enter")
    expect(page.locator(".prompt")).to_have_text(MARKUP)
    page.get_by_role("button", name="Release").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text(f"Release task {task_id} of demo, 0.25 USD?")
    page.keyboard.type("<u id=injected>not at the provider</u>")
    page.keyboard.press("Enter")
    expect(page.locator(".timeline")).to_contain_text("<u id=injected>not at the provider</u>")
    assert (page.locator("#injected, img").count(), page.title()) == (0, "reelq")
    assert demo.tenant.task(task_id)["state"] == "failed"
    page.get_by_role("link", name="Review").press("Enter")
    expect(page.get_by_text("Nothing needs a person.")).to_be_visible()


def test_two_operators_at_once_neither_pay_twice_nor_move_each_others_rows(demo, page):
    first, second = lost(demo.tenant), lost(demo.admin.tenant("acme"))
    ann = sign_in(page, demo.url, operator(demo, "ann", "support"), "/review")
    bob = sign_in(page.context.browser.new_page(), demo.url, operator(demo, "bob", "support"), "/review")
    press(ann, "Resubmit")
    press(bob, "Resubmit")
    confirm(ann, "no job there")
    until(lambda: len(demo.admin.ok("GET", f"/admin/v1/tasks/{first}")["attempts"]) == 2)
    until(lambda: demo.tenant.task(first)["needs_review"])
    confirm(bob, "no job there")
    expect(bob.get_by_role("dialog").get_by_role("alert")).to_contain_text("Not done.")
    press(bob, "Back")

    charge = bob.get_by_role("row").filter(has_text=second).get_by_role("button", name="Charge")
    place = charge.bounding_box()
    demo.admin.ok("POST", f"/admin/v1/tasks/{first}/resolve", {"action": "release", "note": "gone"})
    expect(bob.get_by_text("no longer listed")).to_be_visible()
    assert charge.bounding_box() == place
    bob.get_by_role("link", name="Activity").click()
    expect(bob.get_by_role("row").filter(has_text="refused")).to_contain_text("bob")
    expect(bob.get_by_role("row").filter(has_text="ann").first).to_contain_text("done")


def test_many_are_resolved_with_a_total_and_each_failure_is_named(demo, page):
    tasks = [lost(demo.tenant) for _ in range(3)]
    sign_in(page, demo.url, demo.admin.token, "/review")
    page.get_by_label("Select all on this page").check()
    press(page, "Release selected")
    expect(page.get_by_role("dialog")).to_contain_text("3 tasks of demo, 0.75 USD in all")
    demo.admin.ok("POST", f"/admin/v1/tasks/{tasks[1]}/resolve", {"action": "charge", "note": "first"})
    confirm(page, "none is there")
    expect(page.get_by_role("status")).to_contain_text(re.compile(f"2 of 3 done.*{tasks[1]}", re.DOTALL))

    lost(demo.tenant)
    page.goto(f"{demo.url}/admin/console#/review?after={'f' * 38}")
    expect(page.get_by_text("None is left on this page. 1 more need a person.")).to_be_visible()


def test_a_refresh_goes_on_under_the_focus_and_counts_are_true(demo, page):
    lost(demo.tenant)
    sign_in(page, demo.url, demo.admin.token)
    page.get_by_label("Time window").select_option("24h")
    page.get_by_label("Search").fill("half a wo")
    Client(demo.url, operator(demo, "maria", "support")).ok("POST", "/admin/v1/pools/gateway/pause")
    waiting = demo.tenant.create("cat", "kling")
    expect(page.get_by_text("paused by maria")).to_be_visible()
    expect(page.get_by_text("1 in line, 0 in backlogs")).to_be_visible()
    expect(page.get_by_label("Search")).to_be_focused()
    assert [page.get_by_label(name).input_value() for name in ("Search", "Time window")] == ["half a wo", "24h"]

    page.get_by_role("button", name="Pause").last.press("Enter")
    page.get_by_role("button", name="Confirm").press("Enter")
    expect(page.get_by_text("paused by admin")).to_be_visible()
    expect(page.get_by_role("button", name="Pause").last).to_be_focused()
    page.goto(f"{demo.url}/admin/console#/tasks/{waiting}")
    expect(page.get_by_text("The pool gateway was paused by maria.")).to_be_visible()
    page.get_by_role("link", name="demo", exact=True).click()
    press(page, "Suspend")
    expect(page.get_by_role("dialog")).to_contain_text("what waits is cancelled: 1 task.")


def test_it_says_when_the_server_does_not_answer_and_recovers(demo, proxy, page):
    sign_in(page, proxy.url, demo.admin.token)
    expect(page.get_by_text(re.compile(r"admin \(admin\) · Updated \d s ago"))).to_be_visible()
    demo.process.send_signal(signal.SIGSTOP)
    expect(page.get_by_role("alert")).to_contain_text("reelq does not answer.")
    page.mouse.wheel(0, 2000)
    expect(page.get_by_role("alert")).to_be_in_viewport()
    demo.process.send_signal(signal.SIGCONT)
    expect(page.get_by_role("alert")).to_have_count(0)
    proxy.trouble("GET /admin/v1/", (404, b"No such site"), times=1000)
    expect(page.get_by_role("alert")).to_contain_text("something in front of it gave status 404")

    press(page, "Sign out")
    page.get_by_label("Admin key").fill(demo.admin.token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("reelq does not answer")
    proxy.troubles.clear()
    page.goto(f"{proxy.url}/admin/console#key={demo.admin.token}")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    press(page, "Sign out")
    page.go_back()
    page.reload()
    expect(page.get_by_label("Admin key")).to_be_visible()


def test_it_never_says_done_for_what_did_not_happen(demo, proxy, page):
    sign_in(page, proxy.url, demo.admin.token, "/tenants/demo")
    proxy.trouble("POST /admin/v1/tenants/demo/credits", "lose")
    press(page, "Add credit")
    confirm(page, "11", "invoice 1")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("demo gets 11 USD.*may or may not", re.DOTALL))
    press(page, "Confirm")
    expect(page.get_by_role("status")).to_contain_text("already done")
    press(page, "Take back credit")
    confirm(page, "12", "dispute 1")
    expect(page.get_by_role("status")).to_contain_text("Only 11.00 was taken back from demo; 1.00 was spent or held.")

    held = []
    page.route("**/suspend", lambda route: held.append(route))
    press(page, "Suspend")
    confirm(page, "abuse")
    press(page, "Back")
    press(page, "Make a key")
    held[0].fulfill(status=409, json={"code": "conflict", "detail": "Not now."})
    expect(page.locator("#notices")).to_contain_text("Suspend demo: Not done. Not now.")
    confirm(page)
    assert Client(demo.url, page.locator(".notice code").inner_text()).call("GET", "/v1/budget")[0] == 200


def test_whatever_is_shown_can_be_found(demo, page):
    for name in ["Zebra", "acme", *(f"m{number:02}" for number in range(50))]:
        demo.admin.ok("PUT", f"/admin/v1/tenants/{name}", {"plan": "pro", "budget": {"limit": "1", "period": "day"}})
    task_id = demo.tenant.create("cat", "kling", user="ann")
    demo.tenant.create("dog", "kling", user="bob")
    until(lambda: demo.tenant.task(task_id)["state"] == "ready")
    job = demo.admin.ok("GET", f"/admin/v1/tasks/{task_id}")["attempts"][0]["provider_job_id"]
    sign_in(page, demo.url, demo.admin.token, "/tenants")
    expect(page.get_by_role("row").nth(1)).to_contain_text("acme")
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_role("row").last).to_contain_text("Zebra")
    page.get_by_role("link", name="Previous").click()
    expect(page.get_by_role("row").nth(1)).to_be_in_viewport()

    for pasted, shown in [
        (f' "{task_id}" ', task_id),
        ("zeB", "The tenant Zebra"),
        (job, task_id),
        ("ann", "No task, job"),
    ]:
        page.get_by_label("Search").fill(pasted)
        page.keyboard.press("Enter")
        expect(page.get_by_role("main")).to_contain_text(shown)
    page.get_by_role("link", name="Tasks of a user with this id").click()
    expect(page.locator("tbody tr")).to_have_text([re.compile(task_id)])


@pytest.mark.parametrize(
    ("role", "actions"),
    [
        ("viewer", set()),
        ("support", {"Suspend", "Resume"}),
        ("billing", {"Close", "Change terms", "Add credit", "Take back credit", "Make a key", "Revoke"}),
    ],
)
def test_a_role_is_shown_only_its_own_actions(demo, page, role, actions):
    sign_in(page, demo.url, operator(demo, "ann", role), "/tenants/demo")
    expect(page.get_by_role("heading", name="Keys")).to_be_visible()
    assert set(page.get_by_role("main").get_by_role("button").all_inner_texts()) == actions


def test_every_page_fits_a_phone(demo, page):
    task_id = lost(demo.tenant)
    ready = demo.admin.tenant("t" * 64).create("cat", "wan")
    source = demo.admin.ok("GET", "/admin/v1/policy")["source"]
    demo.admin.ok(
        "PUT", "/admin/v1/policy", source.replace("reelq-demo-", "v2-").replace("slots = 8", "slots = 9").encode()
    )
    until(lambda: demo.admin.ok("GET", f"/admin/v1/tasks/{ready}")["state"] == "ready")
    page.set_viewport_size({"width": 375, "height": 700})
    sign_in(page, demo.url, demo.admin.token)
    assert page.locator("svg text").first.bounding_box()["height"] >= 11
    shown = {
        "/": "Waits",
        "/review": task_id,
        f"/tasks/{task_id}": "Timeline",
        "/tasks": ready,
        "/tenants": "0.20 spent",
        "/tenants/demo": "Latest tasks",
        "/ledger/demo": "hold",
        "/margin": "0.15",
        "/activity": "apply policy",
        "/keys": "own key",
        "/policy": "Roll back",
    }
    for path, text in shown.items():
        page.goto(f"{demo.url}/admin/console#{path}")
        expect(page.get_by_role("main")).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path
    page.get_by_role("link", name="v2-").click()
    expect(page.get_by_role("row").filter(has_text="pools.gateway.slots")).to_have_text(re.compile(r"8\s*9"))
