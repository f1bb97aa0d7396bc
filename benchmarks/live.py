"""Prints the table of `assay live` and its page, for docs/performance.md."""

import argparse
import re
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from assay.ssb import SSB
from conftest import BUILD, CALIBRATION, run_assay, run_json, simulate
from playwright.sync_api import sync_playwright
from streams import Running, free_port, pushing, version_2, wait_for

SIDE, C10_NM = 256, -8
OPTICS = ("--rotation", 133, "--aberration", f"C10_nm={C10_NM},C12_nm=2,phi12_deg=30,C21_nm=60")
SCAN = ("--scan-shape", f"{SIDE}x{SIDE}", "--detector-shape", "96x96", "--dose", 2000, *OPTICS)
TIME_A_SLIDER = """async () => {
    const slider = document.querySelector("input[name=C10_nm]");
    const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
    const times = [];
    for (let i = 0; i < 21; i++) {
        await pause(500);
        const shown = new Promise((resume) =>
            document.getElementById("phase").addEventListener("shown", resume, { once: true }));
        const start = performance.now();
        slider.value = -9 + i / 10;
        slider.dispatchEvent(new Event("input"));
        await shown;
        times.push((performance.now() - start) / 1000);
    }
    return times;
}"""


def play(address: str, rate: int, scans: int, *more: object) -> Running:
    return Running("simulate", "--stream", address, "--rate", rate, "--scans", scans, *SCAN, *more)


def listen(address: str, folder: Path, scans: int, side: int = SIDE) -> Running:
    options = ("--scan-shape", f"{side}x{side}", "--scans", scans, "--no-browser", "--json")
    return Running("live", address, "-o", folder, *CALIBRATION, *options)


def new_address() -> str:
    return f"dectris://127.0.0.1:{free_port()}"


def rate_of(player: Running) -> int:
    if player.end() != 0:
        raise SystemExit(player.notes)
    return int(re.search(r"at (\d+) a second", player.printed[0])[1])


def throughput(folder: Path) -> str:
    scans, rounds = 10, []
    for _ in range(3):
        with play(address := new_address(), 0, scans) as player:
            client = [BUILD / "tests/cpp/assay_receive_only", address, str(scans * SIDE**2)]
            subprocess.run(client, check=True, timeout=600)
            bare = rate_of(player)
        with listen(address, folder / "fast", scans) as live, play(address, 0, scans) as player:
            rate = rate_of(player)
            pictures = live.ask("state", known=0)["live"]["preview"]["number"]
            if any(entry["frames_lost"] for entry in live.results()) or not pictures:
                raise SystemExit("Frames were lost, or no image was shown.")
        shutil.rmtree(folder / "fast")
        rounds.append((rate / bare, rate, bare, pictures))
    ratio, rate, bare, pictures = sorted(rounds)[1]
    spread = f"{min(rounds)[0]:.2f} to {max(rounds)[0]:.2f}"
    return (
        f"{ratio:.2f}x ({spread}): {rate} frames a second against {bare}, with {pictures} pictures"
    )


def first_image(folder: Path, specimen: str) -> str:
    address = new_address()
    with (
        listen(address, folder / specimen, 1) as live,
        play(address, 20000, 1, "--specimen", specimen),
    ):
        while True:
            if live.ask("state", known=0)["live"]["preview"]["number"]:
                optics = live.ask("picture", entry="live", kind="phase")["shown"]["optics"][
                    "values"
                ]
                if abs(optics["C10_nm"] / C10_NM - 1) < 0.1:
                    rows = live.ask("state", known=0)["live"]["scan"]["received"] / SIDE
                    return f"{rows:.0f} for {specimen}"
            time.sleep(0.01)


def slider(folder: Path) -> str:
    scan, result = folder / "scan_master.h5", folder / "result.h5"
    run_assay("simulate", "-o", scan, *SCAN)
    run_json("ssb", scan, *CALIBRATION, "-o", result)
    with Running("view", result, scan, "--no-browser") as viewer, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(viewer.address)
        page.wait_for_selector("#facts dt")
        page.click("[data-tab=adjust]")
        viewer.ask("prepare", entry=0)
        moved = median(page.evaluate(TIME_A_SLIDER))
    engine = SSB(scan, 200, 25, 0.25)
    fit, times = engine.find_aberrations(), []
    for _ in range(21):
        time.sleep(0.5)
        start = time.perf_counter()
        engine.reconstruct(fit)
        times.append(time.perf_counter() - start)
    return f"{moved / median(times):.2f}x: {1000 * moved:.0f} ms against {1000 * median(times):.0f}"


def memory(folder: Path) -> str:
    scans, side, port = 100, 128, free_port()
    scan = simulate(folder, aberrations={"C10_nm": C10_NM}, detector_shape="96x96", dose=2000)
    start, images, end = version_2(scan.counts.reshape(-1, 96, 96))
    sizes = []
    with (
        listen(f"dectris://127.0.0.1:{port}", folder / "many", scans + 1, side) as live,
        pushing(port) as send,
    ):
        for count in range(scans):
            send(start, *images, end)
            wait_for(lambda: live.ask("state", known=count)["entries"])  # noqa: B023
            wait_for(lambda: live.ask("state", known=scans)["live"]["waiting"] == 0)
            status = Path(f"/proc/{live.process.pid}/status").read_text()
            sizes.append(
                [
                    int(re.search(rf"{name}:\s+(\d+)", status)[1]) / 1000
                    for name in ("VmRSS", "VmHWM")
                ]
            )
    between, peaks = zip(*sizes[1:], strict=True)
    return (
        f"{peaks[-1] / peaks[0]:.2f}x at the peak ({peaks[-1]:.0f} MB); "
        f"{min(between):.0f} to {max(between):.0f} MB between scans"
    )


def main() -> None:
    rows = {
        "throughput": throughput,
        "first-image": lambda folder: ", ".join(
            first_image(folder, name) for name in ("srtio3", "mos2", "glass")
        ),
        "slider": slider,
        "memory": memory,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=rows, default=list(rows))
    for name in parser.parse_args().rows:
        with TemporaryDirectory() as folder:
            print(f"| {name} | {rows[name](Path(folder))} |", flush=True)


if __name__ == "__main__":
    main()
