"""The pages, in real Chromium. Set SCREENSHOTS to a folder to keep a picture of each."""

import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import required
from tests.footage import CLASSES, label_of
from tests.service.conftest import Project, until

pytestmark = pytest.mark.embedded
HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    chromium = required(Path(shutil.which("chromium") or shutil.which("google-chrome") or "chromium"))
    with sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def visit(browser, api):
    """Signs in, in a new window. Any console error, or any request to elsewhere, fails the test."""
    faults, pages = [], []

    def sign_in(token, scheme="light"):
        page = browser.new_page(viewport={"width": 1280, "height": 760}, color_scheme=scheme)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda sent: api.url in sent.url or faults.append(sent.url))
        page.goto(api.url)
        page.get_by_label("Token").fill(token)
        shoot(page, "sign-in")
        page.keyboard.press("Enter")
        pages.append(page)
        return page

    yield sign_in
    for page in pages:
        page.close()
    assert faults == []


def shoot(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.wait_for_timeout(500)
        page.screenshot(path=f"{folder}/{name}.png")


def click(page, name):
    page.get_by_role("button", name=re.compile(f"^{name}")).first.click()


def go(page, tab):
    page.get_by_role("banner").get_by_role("link", name=tab, exact=True).click()
    expect(page.locator("[aria-current]")).to_have_text(tab)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def answer(page, *keys):
    """The last key sends the task, and the next one appears."""
    heading = page.locator(".w3 h2")
    before = heading.inner_text()
    press(page, *keys)
    expect(heading.filter(has_text=re.compile(f"^{before}$"))).to_have_count(0)


def set_up(api, page, kind, classes, uploads, labels):
    """A new project with data, validation labels, full review and an annotator. Returns it and their token."""
    page.get_by_label("Name").fill(HOSTILE)
    page.get_by_label("Kind").select_option(kind)
    page.get_by_label("Classes").fill(", ".join(classes))
    shoot(page, "projects")
    click(page, "Create project")
    expect(page.get_by_text("None yet. Upload some above.")).to_be_visible()
    project = Project(api, int(page.url.split("/")[-2]))
    project.change(training={"steps": 30})
    for split, files in uploads.items():
        page.get_by_label("Files").set_input_files(files)
        page.get_by_label("Split").select_option(split)
        click(page, "Upload")
        expect(page.get_by_role("cell", name=files[-1].stem, exact=True)).to_be_visible()
    page.locator("form", has_text="Import").locator("[type=file]").set_input_files(
        {"name": "labels.csv", "mimeType": "text/csv", "buffer": labels.encode()}
    )
    click(page, "Import")
    expect(page.get_by_role("row", name=re.compile(r"import\s+succeeded"))).to_be_visible()

    go(page, "Team")
    page.get_by_label("Reviewed, %").fill("100")
    page.get_by_label("Instructions").fill(f"Mind the {HOSTILE}")
    click(page, "Save")
    expect(page.get_by_text("Saved.")).to_be_visible()
    page.get_by_label("User").fill(f"annotator-{project.id}")
    click(page, "Add or change")
    expect(page.get_by_role("button", name="Remove")).to_be_visible()
    return project, page.locator("code").inner_text()


def open_round(page, strategy, size, name):
    go(page, "Select")
    page.get_by_label("Amount").fill(str(size))
    click(page, "Compare")
    click(page, "Details")
    expect(page.get_by_text("Pick 1 is")).to_be_visible()
    shoot(page, name)
    page.get_by_role("row", name=re.compile(f"^{strategy} ")).get_by_role("button", name="Open round").click()
    expect(page.get_by_text(f"{size} to label")).to_be_visible()


def rows_of(path, *starts):
    return "\n".join(line for line in path.read_text().splitlines() if line.startswith(starts))


def drag(page, start, end):
    """Between places in the top view, in metres."""
    view = page.get_by_role("img", name="Top view").bounding_box()
    scale = min(view["width"], view["height"]) / 19.2
    for (x, y), action in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(view["x"] + view["width"] / 2 + x * scale, view["y"] + view["height"] / 2 - y * scale, steps=3)
        action()


def test_a_tile_project_from_sign_in_to_the_report(api, visit, scene):
    manager, clouds = visit(api.token), sorted((scene / "clouds").iterdir())
    uploads = {"pool": clouds[:3], "validation": clouds[4:5]}
    labels = rows_of(scene / "boxes.csv", "cloud", clouds[4].stem)
    project, token = set_up(api, manager, "point_cloud", ["car", "van"], uploads, labels)
    open_round(manager, "random", 2, "select-first")

    annotator = visit(token, "dark")
    annotator.get_by_role("link", name=HOSTILE).click()
    expect(annotator.get_by_role("banner").get_by_role("link")).to_have_text(["nextlabel", "Label"])
    expect(annotator.get_by_text(f"Mind the {HOSTILE}")).to_be_visible()
    first, second = until(lambda: len(held := project.all("/tasks", status="leased")) == 2 and held)  # one is ahead
    drag(annotator, (-2, 1), (2, -1))  # draw
    drag(annotator, (0, 0), (1, 1))  # move
    drag(annotator, (3, 2), (4, 3))  # resize, to 5 x 3 around (1.5, 1.5)
    press(annotator, "2", "q", "ArrowLeft", "Shift+ArrowUp", "Delete", "z", "a", "z")
    until(lambda: api.get(f"/tasks/{first['id']}/annotations")["items"][-1:] and _draft_width(api, first) > 3.05)
    annotator.reload()
    expect(annotator.get_by_text("1 drawn")).to_be_visible()
    answer(annotator, "Enter")
    answer(annotator, "n")
    expect(annotator.get_by_text("What is left is for someone else.")).to_be_visible()
    [box] = api.get(f"/tasks/{first['id']}")["draft"]["boxes"]
    assert box["label"] == "van"
    assert [box[name] for name in ("x", "y", "length", "width")] == pytest.approx([1.4, 1.5, 5, 3.1], abs=0.06)
    assert box["yaw"] == pytest.approx(0.0436, abs=1e-4)

    go(manager, "Review")
    manager.get_by_label("Comment").fill(f"No {HOSTILE} here.")
    shoot(manager, "review-tile")
    click(manager, "Reject")
    expect(manager.get_by_role("heading", name=f"Task {second['id']}")).to_be_visible()
    answer(manager, "Enter")
    click(annotator, "Look again")
    expect(annotator.get_by_text(f"Rejected: No {HOSTILE} here.")).to_be_visible()
    answer(annotator, "Delete", "Enter")
    click(manager, "Look again")
    answer(manager, "Enter")

    # A model worth its name, for pre-labels.
    api.succeeded(project.all("/jobs", kind="train")[0]["id"])
    project.change(training={"steps": 300})
    api.succeeded(
        project.import_labels(rows_of(scene / "boxes.csv", "cloud", clouds[0].stem, clouds[1].stem))["result"][
            "train_job_id"
        ]
    )
    project.change(quality={"review_share": 0})
    open_round(manager, "entropy", 12, "select-tiles")
    click(annotator, "Look again")
    while "0 suggested" in annotator.get_by_role("status").inner_text():
        answer(annotator, "n")
    shoot(annotator, "label-tile")
    press(annotator, "Enter")
    expect(annotator.get_by_role("alert")).to_contain_text("Accept or delete")
    answer(annotator, "y", "=", "Enter")
    assert project.get("/reports/progress")["populated_items"] == 1

    for tab, plots in (("Data", 1), ("Team", 0), ("Overview", 3)):
        go(manager, tab)
        expect(manager.locator("canvas")).to_have_count(plots)
        shoot(manager, f"{tab.lower()}-tiles")
    with manager.expect_download() as download:
        click(manager, "Client report")
    assert "Score against cost" in download.value.path().read_text()


def _draft_width(api, task):
    boxes = api.get(f"/tasks/{task['id']}/annotations")["items"][-1]["answer"]["boxes"]
    return boxes[0]["width"] if len(boxes) == 1 else 0


def test_a_frame_project_from_sign_in_to_the_report(api, visit, drives, browser):
    manager = visit(api.token, "dark")
    uploads = {
        "pool": [drives / "drives/one.mp4", drives / "drives/two.mp4"],
        "validation": [drives / "drives/check.mp4"],
    }
    project, token = set_up(api, manager, "image", CLASSES, uploads, rows_of(drives / "labels.csv", "drive", "check"))
    open_round(manager, "random", 6, "select-first")
    annotator = visit(token)
    annotator.get_by_role("link", name=HOSTILE).click()
    for done in range(6):
        frame = int(re.search(r"frame (\d+)", annotator.get_by_text(re.compile(r", frame \d+")).inner_text())[1])
        answer(annotator, str((CLASSES.index(label_of(frame)) + (done == 0)) % 3 + 1))  # the first is wrong

    go(manager, "Review")
    frame = int(re.search(r"frame (\d+)", manager.get_by_text(re.compile(r", frame \d+")).inner_text())[1])
    for key in [str(CLASSES.index(label_of(frame)) + 1), *["Enter"] * 5]:
        answer(manager, key)
    assert all(row["label"] == label_of(int(row["frame"])) for row in project.export())
    api.succeeded(project.all("/jobs", kind="train")[0]["id"])

    open_round(manager, "tegls", 3, "select-frames")
    click(annotator, "Look again")
    expect(annotator.get_by_text("Suggested:")).to_be_visible()
    shoot(annotator, "label-frame")
    answer(annotator, "Enter")
    go(manager, "Data")
    manager.get_by_label("Files").set_input_files({"name": "broken.mp4", "mimeType": "video/mp4", "buffer": b"x"})
    click(manager, "Upload")
    expect(manager.get_by_text(re.compile("broken.mp4 is truncated.*try again"))).to_be_visible()
    shoot(manager, "data-frames")
    go(manager, "Overview")
    expect(manager.get_by_text("Fitted to time")).to_be_visible()
    shoot(manager, "overview-frames")
    with manager.expect_download() as download:
        click(manager, "Client report")
    report = browser.new_page(viewport={"width": 1000, "height": 900})
    report.set_content(download.value.path().read_text())
    expect(report.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    shoot(report, "client-report")
