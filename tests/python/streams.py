"""Detectors' streams on 127.0.0.1, written without assay, and its commands that keep running."""

import contextlib
import io
import json
import signal
import socket
import subprocess
import threading
import time
import urllib.request

import cbor2
import h5py
import hdf5plugin
import numpy as np
import zmq
from conftest import BUILD

PATIENCE_S = 120


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


class Running:
    """A command of assay, which is killed at the end of its `with`."""

    def __init__(self, *arguments, **options):
        command = [str(part) for part in (BUILD / "assay", *arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(command, **pipes, **options)
        self.notes, self.printed = [], []
        self.readers = [
            threading.Thread(target=lines.extend, args=[pipe])
            for lines, pipe in (
                (self.notes, self.process.stderr),
                (self.printed, self.process.stdout),
            )
        ]
        for reader in self.readers:
            reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.end()

    def said(self, phrase):
        def find():
            assert self.readers[0].is_alive() or phrase in "".join(self.notes), self.notes
            return next((line for line in self.notes if phrase in line), None)

        return wait_for(find)

    @property
    def address(self):
        return self.said("The page is at").split()[-1]

    def ask(self, name, **given):
        """The answer's JSON, with its picture as "image"."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.address + name, json.dumps(given).encode(), PATIENCE_S) as response:
            body = response.read()
        end = 4 + int.from_bytes(body[:4], "little")
        notes = json.loads(body[4:end])
        return notes | {
            "image": np.frombuffer(body[end:], "<f4").reshape(notes["rows"], notes["columns"])
        }

    def end(self):
        self.process.wait(PATIENCE_S)
        for reader in self.readers:
            reader.join()
        self.process.stdout.close()
        self.process.stderr.close()
        return self.process.returncode

    def results(self, interrupt=False, status=0):
        if interrupt:
            self.process.send_signal(signal.SIGINT)
        assert self.end() == status, self.notes
        return json.loads("".join(self.printed))["results"]


def chunks_of(frames, method=hdf5plugin.Bitshuffle):
    """Each frame as HDF5's own plugin compresses it."""
    with h5py.File(io.BytesIO(), "w") as file:
        stack = file.create_dataset("d", data=frames, chunks=(1, *frames.shape[1:]), **method())
        return [stack.id.read_direct_chunk((i, 0, 0))[1] for i in range(len(frames))]


def cbor_array(like, values):
    tag = {"uint8": 64, "uint16": 69, "uint32": 70}[like.dtype.name]
    return cbor2.CBORTag(40, [like.shape, cbor2.CBORTag(tag, values)])


def cbor_message(kind, series, **entries):
    entries = {"type": kind, "series_id": series, "series_unique_id": f"s{series}", **entries}
    return cbor2.dumps(cbor2.CBORTag(55799, entries))


def version_2(frames, series=1, method="bslz4", **more):
    """The start, the images and the end."""
    rows, columns = frames.shape[1:]
    about = {"number_of_images": len(frames), "image_size_y": rows, "image_size_x": columns}
    about |= {
        "channels": ["threshold_1"],
        "incident_energy": 2e5,
        "user_data": [{"a": [None, -1.5]}],
    }
    if method is None:
        packed = [frame.tobytes() for frame in frames]
    else:
        plugin, size = (
            (hdf5plugin.LZ4, 0) if method == "lz4" else (hdf5plugin.Bitshuffle, frames.itemsize)
        )
        packed = [
            cbor2.CBORTag(56500, [method, size, chunk]) for chunk in chunks_of(frames, plugin)
        ]
    clock = {"series_date": cbor2.CBORTag(0, "2024-01-01T00:00:00Z"), "real_time": [10, 1000000]}
    images = [
        cbor_message(
            "image",
            series,
            image_id=i,
            **clock,
            data={"threshold_1": cbor_array(frames[0], values)},
        )
        for i, values in enumerate(packed)
    ]
    return cbor_message("start", series, **about | more), images, cbor_message("end", series)


def version_1(frames, series=1, mask=None, encoding="bs16-lz4<"):
    """Messages, each a list of parts."""

    def part(**entries):
        return json.dumps(entries, separators=(",", ":")).encode()

    rows, columns = frames.shape[1:]
    detail = "basic" if mask is None else "all"
    settings = {"nimages": len(frames), "ntrigger": 1, "trigger_mode": "exts", "photon_energy": 2e5}
    settings |= {
        "x_pixels_in_detector": columns,
        "y_pixels_in_detector": rows,
        "bit_depth_image": 16,
    }
    start = [part(htype="dheader-1.0", series=series, header_detail=detail), part(**settings)]
    if mask is not None:
        start += [
            part(htype="dflatfield-1.0", shape=[columns, rows], type="float32"),
            bytes(4 * mask.size),
        ]
        start += [
            part(htype="dpixelmask-1.0", shape=[columns, rows], type="uint32"),
            mask.astype("<u4").tobytes(),
        ]
        start += [b"an appendix"]
    bare = encoding == "lz4<"
    chunks = (
        [chunk[16:] for chunk in chunks_of(frames, hdf5plugin.LZ4)] if bare else chunks_of(frames)
    )
    images = [
        [
            part(htype="dimage-1.0", series=series, frame=i, hash=""),
            part(
                htype="dimage_d-1.0",
                shape=[columns, rows],
                type="uint16",
                encoding=encoding,
                size=len(chunk),
            ),
            chunk,
            part(htype="dconfig-1.0", start_time=i, stop_time=i + 1, real_time=1),
        ]
        for i, chunk in enumerate(chunks)
    ]
    return [start, *images, [part(htype="dseries_end-1.0", series=series)]]


@contextlib.contextmanager
def pushing(port):
    """Gives a function that sends messages. All are delivered before the connection is closed."""
    with zmq.Context() as context, context.socket(zmq.PUSH) as sender:
        sender.sndtimeo = sender.linger = 1000 * PATIENCE_S
        sender.bind(f"tcp://127.0.0.1:{port}")

        def send(*messages):
            for message in messages:
                sender.send_multipart(message if isinstance(message, list) else [message])

        yield send


def mpx(body):
    return f"MPX,{len(body) + 1:010},".encode() + body


def merlin_header(**entries):
    lines = ["HDR,\t", *(f"{key}:\t{value}" for key, value in entries.items()), "End\t"]
    return mpx("\r\n".join(lines).encode())
