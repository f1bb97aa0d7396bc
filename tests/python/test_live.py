"""`assay live`, with senders that share no code with it."""

import re
import resource
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import oracle
import pytest
import writers
from assay.io import load
from assay.ssb import SSB, load_result
from conftest import CALIBRATION, assert_refused, run_assay, run_json, simulate
from streams import (
    PATIENCE_S,
    Running,
    cbor_array,
    cbor_message,
    free_port,
    merlin_header,
    mpx,
    pushing,
    version_1,
    version_2,
    wait_for,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SHAPE = ("--scan-shape", "56x64")
KINDS = ("lost", "late", "repeated", "malformed")
FRAME_COUNT = "Frames in Acquisition (Number)"


@pytest.fixture(scope="module")
def frames(small):
    return small.counts.reshape(-1, 32, 36)


@pytest.fixture(scope="module")
def messages(frames):
    return version_2(frames)


@pytest.fixture(scope="module")
def expected(small):
    return SSB(small.counts, 200, 25, 0.25).reconstruct().phase


@pytest.fixture
def port():
    return free_port()


def listen(port, folder, *more, kind="dectris", scans=1, shape=SHAPE, **options):
    more += ("--scans", scans) if scans else ()
    source = f"{kind}://127.0.0.1:{port}"
    return Running(
        "live",
        source,
        "-o",
        folder,
        *CALIBRATION,
        *shape,
        "--no-browser",
        "--json",
        *more,
        **options,
    )


def counts_of(entry):
    return tuple(entry[f"frames_{kind}"] for kind in KINDS)


def phase_of(entry):
    return load_result(entry["output"]).phase


def kept(entry):
    with h5py.File(entry["input"]) as master:
        return np.concatenate([stack[()] for stack in master["entry/data"].values()])


def received(live):
    return live.ask("state", known=0)["live"].get("scan", {}).get("received")


@contextmanager
def merlin_port(port):
    """Gives a function that takes the next connection."""
    with socket.create_server(("127.0.0.1", port)) as server:
        server.settimeout(PATIENCE_S)
        yield lambda: server.accept()[0]


def merlin_frames(frames, first=1):
    return [
        mpx(writers.mib_frame(first + i, frame, i / 1e3, 1e-3)) for i, frame in enumerate(frames)
    ]


def test_a_stream_is_kept_and_saved_as_a_series_saves_it(frames, port, tmp_path):
    mask = np.zeros((32, 36), "<u4")
    mask[14, 20] = 2
    masks = {"threshold_1": cbor_array(mask, mask.tobytes())}
    scans = [frames, frames[::-1].copy()]
    options = ("--refit", "defocus", "--upsample", 2)
    with listen(port, tmp_path / "live", *options, scans=2) as live, pushing(port) as send:
        for series, method in enumerate(("bslz4", "lz4")):
            start, images, end = version_2(scans[series], series, method, pixel_mask=masks)
            send(start, *images, end)
        found = live.results()
    masters = [entry["input"] for entry in found]
    series = run_json("ssb", *masters, "-o", tmp_path / "series", *CALIBRATION, *SHAPE, *options)[
        "results"
    ]
    for entry, other, scan in zip(found, series, scans, strict=True):
        assert counts_of(entry) == (0, 0, 0, 0)
        np.testing.assert_array_equal(kept(entry), scan)
        np.testing.assert_array_equal(phase_of(entry), phase_of(other))
        assert (entry["job"], entry["aberrations"]) == (other["job"], other["aberrations"])
    scan = load(masters[0])
    assert (scan.scan_shape, scan.voltage_kV, scan.flagged_pixels) == ((56, 64), 200, ((14, 20),))


def test_dropped_repeated_reordered_and_malformed_frames_are_counted(
    frames, messages, port, tmp_path
):
    start, images, end = messages
    odd_size = version_2(np.ones((101, 8, 8), "u2"))[1][100]
    damaged = images[101][:-40] + b"\xff" * 40
    past_the_end = cbor_message(
        "image", 1, image_id=9999, data={"threshold_1": cbor_array(frames[0], frames[0].tobytes())}
    )
    too_deep = b"\xd9\xd9\xf7\xa1\x61a" + b"\x81" * 100000
    malformed = [odd_size, damaged, images[102][:50], past_the_end, too_deep, b"hello"]
    with listen(port, tmp_path) as live, pushing(port) as send:
        send(start, *images[:100], *malformed, *images[103:500], images[7], images[499])
        send(*images[502:-1], images[501], end, images[-1], images[500])
        (entry,) = live.results()
        live.said("Frames: 3 lost, 2 late, 2 repeated, 6 malformed.")
    assert counts_of(entry) == (3, 2, 2, 6)
    np.testing.assert_array_equal(
        kept(entry), np.where(np.isin(range(3584), [100, 101, 102])[:, None, None], 0, frames)
    )
    assert "3 of the 3584 frames were never written" in entry["warnings"][0]
    assert entry["aberrations"]["C10_nm"] == pytest.approx(-5, abs=0.2)


def test_a_cut_connection_keeps_what_came_and_is_tried_again(
    frames, messages, expected, port, tmp_path
):
    start, images, end = messages
    with listen(port, tmp_path) as live:
        with pushing(port) as send:
            send(start, *images[:2000])
        live.said("is being tried again")
        master = tmp_path / "frames/scan_0001_master.h5"
        wait_for(master.exists)
        np.testing.assert_array_equal(kept({"input": master})[:2000], frames[:2000])
        with pushing(port) as send:
            send(*images[2000:], end)
        (entry,) = live.results()
    assert counts_of(entry) == (0, 0, 0, 0)
    np.testing.assert_array_equal(phase_of(entry), expected)


def test_a_scan_that_stops_early_and_a_change_of_frame_size(frames, messages, port, tmp_path):
    start, images, end = messages
    wider = np.pad(frames, ((0, 0), (4, 4), (0, 12))).astype("u4")
    second, later_images, later_end = version_2(wider, 1, None)
    with listen(port, tmp_path, scans=2) as live, pushing(port) as send:
        send(start, *images[:2300], end, second, *later_images, later_end)
        early, whole = live.results()
    assert (counts_of(early), counts_of(whole)) == ((1284, 0, 0, 0), (0, 0, 0, 0))
    np.testing.assert_array_equal(kept(whole), wider)
    for entry in (early, whole):
        assert entry["aberrations"]["C10_nm"] == pytest.approx(-5, abs=0.2)


def test_ctrl_c_keeps_a_scan_that_was_joined_late(frames, messages, port, tmp_path):
    with listen(port, tmp_path, scans=None) as live, pushing(port) as send:
        send(*messages[1][640:3000])
        wait_for(lambda: received(live) == 2360)
        (entry,) = live.results(interrupt=True)
    assert entry["frames_lost"] == 1224
    np.testing.assert_array_equal(kept(entry)[640:3000], frames[640:3000])


def test_frames_that_cannot_be_imaged_are_kept_all_the_same(frames, messages, port, tmp_path):
    start, images, end = messages
    with listen(port, tmp_path, shape=()) as live, pushing(port) as send:
        send(start, *images, end)
        (entry,) = live.results(status=2)
    assert "--scan-shape" in entry["error"]
    np.testing.assert_array_equal(kept(entry), frames)


def test_a_message_past_the_limit_is_refused(messages, expected, port, tmp_path):
    start, images, end = messages
    with listen(port, tmp_path) as live:
        with pushing(port) as send:
            send(start, *images[:10], bytes(2**27 + 1))
            live.said("more than 134217728 bytes")
        with pushing(port) as send:
            send(*images[10:], end)
        (entry,) = live.results()
    assert counts_of(entry) == (0, 0, 0, 1)
    np.testing.assert_array_equal(phase_of(entry), expected)


def test_a_full_disk_is_reported_at_once_and_loses_nothing(frames, messages, port, tmp_path):
    start, images, end = messages
    unlimited = (resource.RLIM_INFINITY,) * 2
    with listen(port, tmp_path) as live, pushing(port) as send:
        resource.prlimit(live.process.pid, resource.RLIMIT_FSIZE, (4096, unlimited[1]))
        send(start, *images[:1000])
        assert "scan_0001_data_000001.h5" in live.said("The frames wait in memory")
        assert live.ask("state", known=0)["live"]["disk_fault"]
        send(*images[1000:], end)
        wait_for(lambda: received(live) == 3584)
        resource.prlimit(live.process.pid, resource.RLIMIT_FSIZE, unlimited)
        (entry,) = live.results()
    np.testing.assert_array_equal(kept(entry), frames)


def test_frames_that_memory_cannot_hold_go_to_the_disk(frames, port, tmp_path):
    noise = np.random.default_rng(0).integers(2**15, size=(30720, 32, 36), dtype="u2")
    start, images, end = version_2(noise, method=None)
    options = ("--no-keep-frames", "--memory", "100M", "--no-view")
    with (
        listen(port, tmp_path, *options, shape=("--scan-shape", "160x192")) as live,
        pushing(port) as send,
    ):
        send(start, *images[:5], *images[6:], images[5], end)
        (entry,) = live.results(status=2)
        live.said("Memory is short")
    assert counts_of(entry) == (0, 1, 0, 0)
    np.testing.assert_array_equal(kept(entry), noise)


@pytest.mark.parametrize("encoding", ["bs16-lz4<", "lz4<"])
def test_version_1_with_its_mask(frames, encoding, port, tmp_path):
    mask = np.zeros((32, 36))
    mask[3, 30] = 1
    with listen(port, tmp_path) as live, pushing(port) as send:
        send(*version_1(frames, mask=mask, encoding=encoding))
        (entry,) = live.results()
    assert counts_of(entry) == (0, 0, 0, 0)
    np.testing.assert_array_equal(kept(entry), frames)
    assert load(entry["input"]).flagged_pixels == ((3, 30),)


def test_merlin_with_flyback_and_stale_bytes_is_only_listened_to(small, expected, port, tmp_path):
    with_flyback = np.pad(small.counts, ((0, 0), (0, 1), (0, 0), (0, 0))).reshape(-1, 32, 36)
    header = merlin_header(**{FRAME_COUNT: 56 * 65, "ScanX": 64, "ScanY": 56})
    parts = merlin_frames(with_flyback)
    parts.insert(50, b"MPX,9999999999,")
    with (
        merlin_port(port) as accept,
        listen(port, tmp_path, kind="merlin", shape=()) as live,
        accept() as client,
    ):
        client.sendall(parts[0][100:] + header + b"".join(parts))
        (entry,) = live.results()
        assert client.recv(1) == b""
    assert counts_of(entry) == (0, 0, 0, 1)
    np.testing.assert_array_equal(phase_of(entry), expected)
    assert not (tmp_path / "frames").exists()


def test_merlin_without_end_is_cut_into_scans_across_a_broken_connection(frames, port, tmp_path):
    parts = merlin_frames(np.concatenate([frames, frames]))
    with (
        merlin_port(port) as accept,
        listen(port, tmp_path, "--keep-frames", kind="merlin", scans=2) as live,
    ):
        with accept() as client:
            client.sendall(
                merlin_header(**{FRAME_COUNT: 0}) + b"".join(parts[:1000]) + parts[1000][:99]
            )
        with accept() as client:
            client.sendall(b"".join(parts[1001:]))
            first, second = live.results()
    assert (counts_of(first), counts_of(second)) == ((1, 0, 0, 0), (0, 0, 0, 0))
    np.testing.assert_array_equal(kept(second), frames)


@contextmanager
def peer(*command, log=subprocess.DEVNULL):
    limited = ["timeout", 3 * PATIENCE_S, *command]
    with subprocess.Popen([str(word) for word in limited], stderr=log) as process:
        try:
            yield
        finally:
            process.terminate()


def test_libertems_merlin_simulator(other_peers, frames, port, tmp_path):
    path = writers.mib(tmp_path / "scan.mib", frames)
    ports = ("--data-port", port, "--control-port", free_port(), "--trigger-port", free_port())
    command = (
        other_peers / "libertem-live-mib-sim",
        path,
        "--nav-shape",
        56,
        64,
        "--host",
        "127.0.0.1",
        *ports,
    )
    with peer(*command), listen(port, tmp_path / "live", kind="merlin") as live:
        (entry,) = live.results()
    run_json("ssb", path, *CALIBRATION, *SHAPE, "-o", tmp_path / "file.h5")
    assert counts_of(entry) == (0, 0, 0, 0)
    np.testing.assert_array_equal(phase_of(entry), load_result(tmp_path / "file.h5").phase)


def test_libertems_dectris_simulator(other_peers, frames, expected, tmp_path):
    parts = [part for message in version_1(frames) for part in message]
    (tmp_path / "dump.bin").write_bytes(
        b"".join(len(part).to_bytes(8, "little") + part for part in parts)
    )
    control = free_port()

    def arm():
        try:
            with socket.create_connection(("127.0.0.1", control)) as link:
                link.sendall(b"PUT /detector/api/1.8.0/command/arm HTTP/1.0\r\n\r\n")
                return b" 200 " in link.recv(100)
        except ConnectionRefusedError:
            return False

    # It binds several times as it starts, and may find a fixed port not yet free.
    ports = ("--port", control, "--zmqport", 0)
    command = other_peers / "libertem-live-dectris-sim", tmp_path / "dump.bin", *ports
    with (tmp_path / "log").open("w") as log, peer(*command, log=log):
        said = wait_for(
            lambda: re.search(r"listening on tcp.*:(\d+)\n", Path(log.name).read_text())
        )
        with listen(said[1], tmp_path / "live") as live:
            live.said("Connected")
            wait_for(arm)
            (entry,) = live.results()
    assert counts_of(entry) == (0, 0, 0, 0)
    np.testing.assert_array_equal(kept(entry), frames)
    np.testing.assert_array_equal(phase_of(entry), expected)


def test_the_simulator_plays_what_it_saves(port, tmp_path):
    sizes = ("--scan-shape", "24x24", "--detector-shape", "24x28")
    playing = ("--stream", f"dectris://127.0.0.1:{port}", "--rate", 5000, "--scans", 2)
    with listen(port, tmp_path, scans=2, shape=()) as live:
        assert run_assay("simulate", "-o", tmp_path / "s.npy", *sizes, *playing).returncode == 0
        found = live.results()
        live.said("taken as 24 x 24")
    for entry in found:
        np.testing.assert_array_equal(
            np.asarray(load(entry["input"]).counts), np.load(tmp_path / "s.npy")
        )


def test_a_far_defocus_is_right_in_the_first_image(shared_data, port, tmp_path):
    with h5py.File(shared_data / "simulated/duck.h5") as file:
        start, images, _ = version_2(file["counts"][()].reshape(-1, 128, 128))
    known = ("--voltage", 80, "--semiangle", 18.8, "--scan-step", 5, "--no-browser")
    source = f"dectris://127.0.0.1:{port}"
    with Running("live", source, "-o", tmp_path, *known) as live, pushing(port) as send:
        send(start, *images[:300])
        wait_for(lambda: live.ask("state", known=0)["live"]["preview"]["number"])
        shown = live.ask("picture", entry="live", kind="phase")["shown"]
    assert shown["optics"]["values"]["C10_nm"] == pytest.approx(-50, rel=0.1)


def test_the_image_grows_and_follows_the_focus(small, messages, expected, port, tmp_path):
    refocused = {"C10_nm": 3, "C12_nm": 2.5, "phi12_deg": -40, "C21_nm": 50, "phi21_deg": 70}
    instrument = {
        "detector_shape": "32x36",
        "disk_radius": 11,
        "rotation": -169,
        "transpose": "yes",
    }
    later = simulate(tmp_path, aberrations=refocused, scan_shape="56x64", dose=20000, **instrument)

    def shown_at(name, rows):
        wanted = {"name": name, "rows": rows}
        wait_for(lambda: wanted.items() <= live.ask("state", known=0)["live"]["preview"].items())
        picture = live.ask("picture", entry="live", kind="phase")
        return picture["image"], picture["shown"]["optics"]["values"]

    start, images, end = messages
    with listen(port, tmp_path / "live", scans=None) as live, pushing(port) as send:
        send(start)
        for first, rows in ((0, 20), (20, 34), (34, 48)):
            send(*images[64 * first : 64 * rows])
            image, optics = shown_at("scan_0001", rows)
            assert optics["C10_nm"] == pytest.approx(-5, rel=0.1)
            assert oracle.angle_between(optics["rotation_deg"], -169) < 3
            assert np.isnan(image[rows:]).all()
        assert np.corrcoef(image[4:44].ravel(), expected[4:44].ravel())[0, 1] > 0.95
        send(*images[64 * 48 :], end)
        (finished,) = wait_for(lambda: live.ask("state", known=0)["entries"])

        start, images, _ = version_2(later.counts.reshape(-1, 32, 36), 2)
        send(start, *images[: 64 * 18])
        _, optics = shown_at("scan_0002", 18)
        assert optics["rotation_deg"] == finished["course"]["rotation_deg"][0]
        assert (optics["C10_nm"], optics["C12_nm"]) == pytest.approx((3, 2.5), abs=0.3)
        assert optics["phi12_deg"] == pytest.approx(-40, abs=4)


def test_a_watched_folder_waits_for_whole_files(small, frames, expected, tmp_path):
    (tmp_path / "day").mkdir()
    shutil.copy(small.path, tmp_path / "a.npy")
    whole = small.path.read_bytes()
    (tmp_path / "day/b.npy").write_bytes(whole[:100000])
    command = ("live", tmp_path, "-o", tmp_path, *CALIBRATION, *SHAPE, "--no-view", "--json")
    with Running(*command, "--scans", 3) as live:
        wait_for((tmp_path / "a.h5").exists)
        time.sleep(1)
        (tmp_path / "day/b.npy").write_bytes(whole)
        writers.dectris(tmp_path / "c_master.h5", frames)
        (tmp_path / "c_master.h5").rename(tmp_path / "day/c_master.h5")
        for part in tmp_path.glob("c_data*"):
            part.rename(tmp_path / "day" / part.name)
        found = live.results()
    assert sorted(entry["output"] for entry in found) == [
        str(tmp_path / name) for name in ("a.h5", "day_b.h5", "day_c.h5")
    ]
    for entry in found:
        np.testing.assert_array_equal(phase_of(entry), expected)
    with Running(*command, "--scans", 3) as again:
        assert [entry["skipped"] for entry in again.results()] == [True] * 3


def test_earlier_scans_are_never_replaced(messages, port, tmp_path):
    start, images, end = messages
    (tmp_path / "frames").mkdir()
    (tmp_path / "frames/scan_0041_data_000001.h5").write_text("mine")
    with listen(port, tmp_path) as live, pushing(port) as send:
        live.said("Waiting for")
        with listen(free_port(), tmp_path) as second:
            assert second.end() == 2
            second.said("Another assay live")
        send(start, *images, end)
        assert live.results()[0]["output"] == str(tmp_path / "scan_0042.h5")


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (("dectris://127.0.0.1:70000", *CALIBRATION), "address is"),
        (("empad://127.0.0.1:1", *CALIBRATION), "address is"),
        (("absent", *CALIBRATION), "neither a folder nor an address"),
        (("merlin://127.0.0.1:1", "--semiangle", 25), "--voltage"),
        (("dectris://127.0.0.1:1",), "--semiangle"),
        (("dectris://127.0.0.1:1", *CALIBRATION, "--scans", 0), "number of scans"),
        (("dectris://127.0.0.1:1", *CALIBRATION, "--scan-shape", "9000x9000"), "at most"),
        (("dectris://127.0.0.1:1", *CALIBRATION, "--aberration", "C99_nm=1"), "C99_nm"),
        (("dectris://127.0.0.1:1", *CALIBRATION, "--skip-frames", 1), "describes itself"),
    ],
)
def test_what_would_fail_every_scan_is_refused_first(arguments, phrase, tmp_path):
    assert_refused(run_assay("live", *arguments, "-o", tmp_path / "results"), phrase)
    assert not (tmp_path / "results").exists()
