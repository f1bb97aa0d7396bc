"""`assay view`, and the page that it shares with `assay live`."""

import http.client
import shutil
import socket
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit

import numpy as np
import pytest
from assay.ssb import SSB, Fit, load_result
from conftest import CALIBRATION, assert_refused, require, run_assay, run_json
from playwright.sync_api import expect, sync_playwright
from streams import PATIENCE_S, Running, free_port, pushing, version_2, wait_for

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
expect.set_options(timeout=1000 * PATIENCE_S)


@pytest.fixture(scope="module")
def folder(small, tmp_path_factory):
    """A scan and its result."""
    folder = tmp_path_factory.mktemp("viewed")
    scan = shutil.copy(small.path, folder / "scan.npy")
    run_json("ssb", scan, *CALIBRATION, "-o", folder / "result.h5")
    return folder


@pytest.fixture(scope="module")
def viewer(folder):
    with Running("view", folder, "--no-browser") as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    chromium = require(Path(shutil.which("chromium") or "/absent"), "Chromium is absent")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--no-proxy-server"])


@pytest.fixture
def page(browser):
    """It must ask for nothing outside 127.0.0.1, and have no error."""
    page, faults = browser.new_page(viewport={"width": 1400, "height": 860}), []
    page.on("pageerror", faults.append)
    page.on(
        "request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url)
    )
    yield page
    page.close()
    assert faults == []


def grey_of(page, name):
    """A sample of the pixels of a pane's canvas."""
    values = page.evaluate(
        """name => {
            const canvas = document.querySelector(`#${name} canvas`);
            const { width, height } = canvas;
            const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
            return Array.from(data.filter((_, i) => i % 68 === 1));
        }""",
        name,
    )
    return np.array(values)


def changes(page, name, action):
    before = grey_of(page, name)
    action()
    wait_for(lambda: not np.array_equal(grey_of(page, name), before))


def drag(page, name, start, end):
    """Each place is in shares of the pane's canvas."""
    box = page.locator(f"#{name} canvas").bounding_box()
    first, last = (
        [box["x"] + x * box["width"], box["y"] + y * box["height"]] for x, y in (start, end)
    )
    page.mouse.move(*first)
    page.mouse.down()
    page.mouse.move(*last, steps=4)
    page.mouse.up()


def status_of(viewer, path=None, method="GET", **headers):
    address = urlsplit(viewer.address)
    link = http.client.HTTPConnection(address.hostname, address.port)
    body = '{"known": 0}' if method == "POST" else None
    link.request(method, address.path if path is None else path, body, headers)
    with link.getresponse() as response:
        return response.status


def test_only_the_token_this_host_and_its_own_page_are_served(viewer):
    address = urlsplit(viewer.address)
    state = address.path + "state"
    assert len(address.path) == 34
    assert status_of(viewer) == status_of(viewer, state, "POST") == 200
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert status_of(viewer, state, "POST", **tunnel) == 200
    for path in ("/", "/app.js", "/state", address.path[:-2] + "x/", address.path[:-1]):
        assert status_of(viewer, path) == status_of(viewer, path, "POST") == 403
    for host in ("example.org", "127.0.0.1.example.org", "localhost.example.org:80"):
        assert status_of(viewer, Host=host) == 403
    for origin in ("http://example.org", "null", "http://127.0.0.1:1"):
        assert status_of(viewer, state, "POST", Origin=origin) == 403
    for name in ("../scan.npy", "scan.npy", "%2e%2e/%2e%2e/etc/passwd"):
        assert status_of(viewer, address.path + name) == 404
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", address.port))


def test_a_bad_request_is_refused_in_words(viewer):
    for name, given, status in (
        ("open", {"entry": 1}, 400),
        ("open", {"entry": "/etc/passwd"}, 400),
        ("pattern", {"entry": 0, "row": 56, "column": 0}, 400),
        (
            "render",
            {"entry": 0, "optics": {"C10_nm": 1e30}, "method": "phase", "rough": False},
            400,
        ),
        ("fit", {"entry": 0, "region": [0, 99, 0, 9]}, 400),
        ("save", {"entry": 0, "version": 12345}, 400),
        ("state", {"known": 0, "padding": "x" * 20000}, 413),
    ):
        with pytest.raises(HTTPError) as refusal:
            viewer.ask(name, **given)
        refusal.value.close()
        assert refusal.value.code == status


def test_patterns_and_virtual_images_are_those_of_the_counts(viewer, small):
    counts = small.counts
    np.testing.assert_array_equal(
        viewer.ask("pattern", entry=0, row=7, column=60)["image"], counts[7, 60]
    )
    ring = {"row": 14.2, "column": 19.5, "inner": 4, "outer": 12.5}
    offsets = np.indices((32, 36)) - np.reshape([ring["row"], ring["column"]], (2, 1, 1))
    inside = (np.hypot(*offsets) >= 4) & (np.hypot(*offsets) <= 12.5)
    total = counts[..., inside].sum(-1)
    centre = np.concatenate([counts[..., inside] @ part[inside] / total for part in offsets])
    for moments, wanted in ((False, total), (True, centre)):
        exact, rough = (
            viewer.ask("virtual", entry=0, ring=ring, moments=moments, rough=rough)["image"]
            for rough in (False, True)
        )
        np.testing.assert_allclose(exact, wanted, atol=1e-5)
        assert np.corrcoef(rough.ravel(), wanted.ravel())[0, 1] > 0.9


def test_a_result_does_not_lead_to_a_scan_that_was_not_given(folder, tmp_path):
    shutil.copy(folder / "result.h5", tmp_path)
    (tmp_path / "scan.npy").symlink_to(folder / "scan.npy")
    with Running("view", tmp_path, "--no-browser") as alone:
        assert len(alone.ask("state", known=0)["entries"]) == 1
        assert alone.ask("open", entry=0)["scan"] is None
        image = alone.ask("picture", entry=0, kind="phase")["image"]
    np.testing.assert_array_equal(image, load_result(folder / "result.h5").phase)


def test_bad_inputs_and_a_taken_port_are_refused(viewer, folder, tmp_path):
    assert_refused(run_assay("view", tmp_path), "no scan or result")
    assert_refused(run_assay("view", tmp_path / "absent.h5"), "absent.h5")
    assert_refused(run_assay("view", folder, "--port", urlsplit(viewer.address).port), "is taken")


def test_a_slider_a_detector_a_region_and_saving(page, folder, small, tmp_path):
    with Running(
        "view", folder / "result.h5", folder / "scan.npy", "-o", tmp_path, "--no-browser"
    ) as viewer:
        page.goto(viewer.address)
        expect(page.locator("#headline")).to_contain_text("Defocus")
        expect(page.locator("#save")).to_be_disabled()
        expect(page.locator("#pattern output")).to_have_text("0–25 mrad")  # noqa: RUF001
        wait_for(lambda: grey_of(page, "virtual").std() > 10)
        changes(page, "virtual", lambda: drag(page, "pattern", (0.5, 0.5), (0.7, 0.6)))
        changes(page, "virtual", lambda: page.select_option("#detector", "moments"))
        page.hover("#phase canvas")
        expect(page.locator("#pattern output")).to_contain_text("at 2")
        changes(page, "phase", lambda: page.mouse.wheel(0, -200))
        changes(page, "phase", lambda: page.locator("#black").press("End"))
        page.click("#auto")
        page.click("[data-tool=line]")
        drag(page, "phase", (0.3, 0.3), (0.6, 0.7))
        expect(page.locator("#profile")).to_be_visible()

        page.click("[data-tab=adjust]")
        agreement = page.locator("#agreement-value")
        expect(agreement).to_contain_text("%")
        fitted = agreement.text_content()
        changes(page, "phase", lambda: page.fill("input[name=C10_nm]", "-9"))
        assert float(agreement.text_content()[:-1]) < float(fitted[:-1]) - 20
        page.select_option("#method", "obf")
        expect(page.locator("#phase figcaption")).to_contain_text("Contrast")
        page.click("#save")
        expect(page.locator("#message")).to_contain_text("result_view1.h5")
        page.click("#undo")
        expect(agreement).to_have_text(fitted)
        expect(page.locator("#headline")).to_contain_text("±")

        page.click("[data-tool=region]")
        drag(page, "phase", (0.15, 0.2), (0.75, 0.8))
        page.click("#fit-region")
        expect(page.locator("#warnings")).to_contain_text("fitted on rows")
        page.click("#save")
        expect(page.locator("#message")).to_contain_text("result_view2.h5")
    edited, refitted = (load_result(tmp_path / f"result_view{i}.h5") for i in (1, 2))
    assert (edited.fit.aberrations["C10_nm"], edited.method) == (-9, "obf")
    optics = Fit(edited.fit.aberrations, edited.fit.rotation_deg, edited.fit.transposed)
    wanted = SSB(small.counts, 200, 25, 0.25).reconstruct(optics, method="obf")
    np.testing.assert_array_equal(edited.phase, wanted.phase)
    assert refitted.phase.shape == (56, 64)
    assert refitted.fit.aberrations["C10_nm"] == pytest.approx(-5, abs=0.3)


def test_a_scan_asks_for_what_it_lacks_and_its_name_stays_text(page, small, tmp_path):
    name = "<img src=x onerror=alert(1)>&amp;\udcff"
    scan = shutil.copy(small.path, tmp_path / f"{name}.npy")
    with Running("view", scan, "--voltage", 200, "--no-browser") as viewer:
        page.goto(viewer.address)
        expect(page.locator("[name=voltage_kV]")).to_have_value("200")
        wait_for(lambda: grey_of(page, "virtual").std() > 10)
        page.fill("[name=semiangle_mrad]", "25")
        page.fill("[name=scan_step_A]", "0.25")
        page.click("#calibration button")
        expect(page.locator("#headline")).to_contain_text("Astigmatism1.")
        assert page.text_content("#name") == name.replace("\udcff", "\ufffd")
        assert page.locator("img").count() == 0


def test_a_reconstruction_has_a_slider_through_depth(page, small, tmp_path):
    quick = ("--region", "0,16,0,16", "--slices", 3, "--modes", 1, "--passes", 1)
    run_json("ptycho", small.path, *CALIBRATION, *quick, "-o", tmp_path / "stack.h5")
    with Running("view", tmp_path, "--no-browser") as viewer:
        page.goto(viewer.address)
        expect(page.locator("#depth-value")).to_have_text("all slices")
        changes(page, "phase", lambda: page.fill("#depth", "2"))
        expect(page.locator("#depth-value")).to_contain_text("nm from the middle")
        expect(page.locator("#facts")).to_contain_text("3 slices")


def test_a_live_scan_fills_the_page(page, small, tmp_path):
    port = free_port()
    start, images, end = version_2(small.counts.reshape(-1, 32, 36))
    command = (
        "live",
        f"dectris://127.0.0.1:{port}",
        "-o",
        tmp_path,
        *CALIBRATION,
        "--scan-shape",
        "56x64",
    )

    def bright_share():
        return np.mean(grey_of(page, "phase") > 30)

    with Running(*command, "--no-browser") as live, pushing(port) as send:
        page.goto(live.address)
        expect(page.locator("#status")).to_contain_text("Connected")
        send(start, *images[:1280])
        expect(page.locator("#status")).to_have_text("1,280 of 3,584 frames")
        expect(page.locator("#headline")).to_contain_text("Defocus")
        third = bright_share()
        assert third > 0.05
        send(*images[1282:3200])
        wait_for(lambda: bright_share() > 1.8 * third)
        wait_for(lambda: np.mean(grey_of(page, "virtual") > 30) > 0.6)
        expect(page.locator("#faults")).to_have_text("2 lost")
        send(*images[3200:], end)
        expect(page.locator("#entries")).to_contain_text("scan_0001")
        page.click("[data-tab=adjust]")
        page.fill("input[name=C12_nm]", "3")
        page.click("#save")
        expect(page.locator("#message")).to_contain_text("scan_0001_view1.h5")
    assert load_result(tmp_path / "scan_0001_view1.h5").fit.aberrations["C12_nm"] == 3
