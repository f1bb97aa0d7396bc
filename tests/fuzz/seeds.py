"""Writes a sound input for each parser of readers.cc into a folder."""

import io
import sys
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "python"))
import streams
import writers

XML = b"""<root><pix_x>2</pix_x><pix_y>2</pix_y><raw_file filename="scan_x2_y2.raw"/>
<scan_parameters mode="acquire"><scan_size>0.5</scan_size></scan_parameters><iom_measurements>
<high_voltage>3e5</high_voltage><optics.get_full_scan_field_of_view>[1e-8, 1e-8]
</optics.get_full_scan_field_of_view></iom_measurements></root>"""


def as_parts(messages):
    """Each message is a list of parts, or one."""
    return b"".join(
        (len(part) + 32768 * (i == 0)).to_bytes(2, "big") + part
        for message in messages
        for i, part in enumerate(message if isinstance(message, list) else [message])
    )


def stream_seeds():
    frames = np.arange(4 * 48, dtype="u2").reshape(4, 6, 8) // 50
    mask = {"threshold_1": streams.cbor_array(frames[0], frames[0].tobytes())}
    for method in ("bslz4", "lz4", None):
        start, images, end = streams.version_2(frames, method=method, pixel_mask=mask)
        yield b"D" + as_parts([start, *images, end])
    for encoding in ("bs16-lz4<", "lz4<"):
        yield b"D" + as_parts(streams.version_1(frames, mask=frames[0], encoding=encoding))
    header = streams.merlin_header(**{"Frames in Acquisition": 6, "ScanX": 2, "ScanY": 2})
    bodies = [writers.mib_frame(i + 1, frames[i % 4], i, 1) for i in range(6)]
    yield b"M" + as_parts([header, *map(streams.mpx, bodies)])


def seeds():
    yield from stream_seeds()
    pixels = np.arange(512, dtype="u2").reshape(2, 256)
    hdr = b"HDR,\nScanX:\t2\nScanY:\t3\nFrames per Trigger:\t2\nCounter Depth:\t12\n".ljust(128)
    times = [3 if number % 3 == 0 else 1 for number in range(1, 10)]
    frames = [writers.mib_frame(i, pixels[:, :2], i, time) for i, time in enumerate(times, 1)]
    yield b"m" + hdr + b"".join(frames)
    for depth in (1, 6, 12, 24):
        raw = {"code": "R64", "depth": depth, "layout": "2x2"}
        yield b"m" + hdr + writers.mib_frame(1, np.resize(pixels, (1, 1024)), 0, 1, **raw)
    yield b"e" + XML
    yield b'tA title\n\ntime;"a b";c\n1,5;2;\n2,5;3;x\n'
    for order in "CF":
        np.save(file := io.BytesIO(), np.ones((2, 2, 3, 4), ">f4", order))
        yield b"n" + file.getvalue()
    for save in (np.savez, np.savez_compressed):
        save(file := io.BytesIO(), scan=np.ones((2, 2, 3, 4), "u2"), step=0.5)
        yield b"z" + file.getvalue()
    filters = {
        0: hdf5plugin.Bitshuffle(),
        1: hdf5plugin.LZ4(),
        2: {"compression": "lzf"},
        3: {"compression": 4},
        8: hdf5plugin.Bitshuffle(cname="zstd"),
    }
    with h5py.File(io.BytesIO(), "w") as file:
        for number, options in filters.items():
            data = file.create_dataset(str(number), data=pixels // 50, chunks=(2, 256), **options)
            yield b"c" + bytes([4 * number + 1, 255, 1]) + data.id.read_direct_chunk((0, 0))[1]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (folder / f"seed{number}").write_bytes(seed)
