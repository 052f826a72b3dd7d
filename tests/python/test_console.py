from playwright.sync_api import expect

from client import until

MARKUP = '<img src=x onerror="document.title=1"><b id=injected>bold</b> [lose]'


def test_a_task_is_resolved_by_keyboard_and_markup_stays_text(demo, page):
    task_id = demo.tenant.create(MARKUP, "kling", user="<i id=injected>ann</i>")
    until(lambda: demo.tenant.task(task_id)["needs_review"])
    page.goto(f"{demo.url}/admin/console")
    page.get_by_label("Admin key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("This is not an admin key.")).to_be_visible()
    page.get_by_label("Admin key").fill(demo.admin.token)
    page.keyboard.press("Enter")
    expect(page.get_by_text("1 held for submits with no clear answer")).to_be_visible()

    page.get_by_role("link", name="Review").press("Enter")
    page.get_by_role("link", name=task_id[-8:]).press("Enter")
    expect(page.locator(".prompt")).to_have_text(MARKUP)
    page.get_by_role("button", name="Release").press("Enter")
    page.keyboard.type("<u id=injected>not at the provider</u>")
    page.keyboard.press("Enter")
    expect(page.locator(".timeline")).to_contain_text("<u id=injected>not at the provider</u>")
    assert (page.locator("#injected, img").count(), page.title()) == (0, "reelq")
    assert demo.tenant.task(task_id)["state"] == "failed"

    page.get_by_role("link", name="Review").press("Enter")
    expect(page.get_by_text("Nothing needs a person.")).to_be_visible()
    page.route("**/admin/v1/**", lambda route: route.abort())
    page.get_by_role("link", name="Tenants").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("reelq cannot be reached.")
