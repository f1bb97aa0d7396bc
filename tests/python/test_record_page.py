"""A record's page in a real browser, and its Markdown in a real parser."""

import shutil
import subprocess
from pathlib import Path

import html5lib
import numpy as np
import pytest
from assay import qualify
from conftest import require
from markdown_it import MarkdownIt
from PIL import Image

HOSTILE = "</title><script>document.title='ran'</script><img src=x> `a` | *b* [c](d) &lt; \"é\""
RATIOS = {1: 0.6, 8: 0.7, 512: 1.0, 2048: 1.08, 4096: None}


@pytest.fixture(scope="module")
def record():
    random = np.random.default_rng(0)
    now = [0.0]

    def side(ratios):
        def run(size):
            now[0] += (ratios.get(size) or 1) * random.lognormal(0, 0.005)
            return {HOSTILE: ratios.get(size, 1) is None}

        return qualify.Side(run, HOSTILE + "\n\x1b[2J")

    plan = qualify.Plan(side({}), side(RATIOS), name=HOSTILE, sizes=list(RATIOS))
    return qualify.compare(plan, clock=lambda: now[0])


def open_in_chromium(page, *options):
    program = require(Path(shutil.which("chromium") or "/absent"), "Chromium is absent")
    flags = ("--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking")
    command = [program, *flags, f"--user-data-dir={page.parent}/profile", *options, page.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def parse(html):
    return html5lib.parse(html, namespaceHTMLElements=False)


def texts(tree, tag):
    return ["".join(element.itertext()) for element in tree.iter(tag)]


def test_the_page_plots_each_size_and_keeps_names_as_text(record, tmp_path):
    page = record.save(tmp_path)[2]
    tree = parse(open_in_chromium(page, "--dump-dom"))
    assert texts(tree, "title") == texts(tree, "h1") == [HOSTILE]
    assert texts(tree, "dd")[0] == HOSTILE + "\\x0a\\x1b[2J"
    assert HOSTILE in texts(tree, "td")
    assert not {"script", "img", "link", "a"} & {element.tag for element in tree.iter()}

    svg = "{http://www.w3.org/2000/svg}"
    columns = list(tree.iter(f"{svg}g"))
    notes = [texts(column, f"{svg}text")[1] for column in columns]
    assert notes == ["faster", "faster", "equivalent", "slower", "disqualified"]
    heights = [float(c.find(f"{svg}circle[@class='mark']").get("cy")) for c in columns[:4]]
    ratios = [case["ratio"] for case in record.cases[:4]]
    assert np.corrcoef(heights, np.log(ratios))[0, 1] == pytest.approx(-1, abs=1e-5)
    band = columns[2].find(f"{svg}rect")
    assert (
        heights[3]
        < float(band.get("y"))
        < heights[2]
        < float(band.get("y")) + float(band.get("height"))
    )

    open_in_chromium(page, f"--screenshot={tmp_path}/page.png", "--window-size=1000,1500")
    colours = {
        colour for _, colour in Image.open(tmp_path / "page.png").convert("RGB").getcolors(10**6)
    }
    assert {(0x0A, 0x66, 0xB7), (0xC2, 0x41, 0x0C)} <= colours


def test_markdown_and_the_terminal_keep_names_as_text(record):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    tree = parse(parser.render(record.markdown()))
    assert texts(tree, "h1") == [HOSTILE]
    assert texts(tree, "code")[0] == HOSTILE + "\\x0a\\x1b[2J"
    assert HOSTILE in texts(tree, "td")
    assert not {"script", "img", "em", "a"} & {element.tag for element in tree.iter()}
    assert "\x1b" not in record.table()
