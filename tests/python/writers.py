"""Writes scans as detectors and other programs do."""

import struct

import h5py
import hdf5plugin
import numpy as np


def mib_frame(
    number, pixels, start_s, exposure_s, *, code=None, width=None, depth=12, layout="1x1"
):
    clock = f"{start_s // 3600 % 24:02.0f}:{start_s // 60 % 60:02.0f}:{start_s % 60:012.9f}"
    code = code or f"U{8 * pixels.itemsize:02}"
    shape = f"{width or pixels.shape[1]:04},{len(pixels):04}"
    fields = f"MQ1,{number:06},00384,01,{shape},{code},{layout:>6},01,"
    fields += (
        f"2024-01-01 {clock[:-3]},{exposure_s:.6f},0,0,0,MQ1A,2024-01-01T{clock}Z,1ns,{depth},"
    )
    return (
        fields.encode().ljust(384, b"\0") + pixels.astype(pixels.dtype.newbyteorder(">")).tobytes()
    )


def mib(path, frames, exposures=None, hdr=None, first=1):
    exposures = np.full(len(frames), 1e-3) if exposures is None else np.array(exposures)
    starts = 86399.99 + np.cumsum(exposures) - exposures  # passes midnight
    parts = enumerate(zip(frames, starts, exposures, strict=True), first)
    path.write_bytes(b"".join(mib_frame(number, *part) for number, part in parts))
    if hdr is not None:
        lines = ["HDR,\t", *(f"{key}:\t{value}" for key, value in hdr.items()), "End\t"]
        path.with_suffix(".hdr").write_text("\r\n".join(lines))
    return path


def dectris(path, frames, saturation=None, channels=0, apart=True):
    """With channels it has the layout of 2024, where the last one holds the frames."""
    detector, data = "entry/instrument/detector/", "entry/data/data"
    if channels:
        frames = np.stack([0 * frames] * (channels - 1) + [frames], 1)
    storage = {"chunks": (1,) * (frames.ndim - 2) + frames.shape[-2:], **hdf5plugin.Bitshuffle()}
    with h5py.File(path, "w") as master:
        layout, first = h5py.VirtualLayout(frames.shape, frames.dtype), 0
        for number, part in enumerate(np.array_split(frames, 3) if apart else [], 1):
            name = path.name.replace("master", f"data_{number:06}")
            with h5py.File(path.with_name(name), "w") as file:
                file.create_dataset(data, data=part, **storage)
            layout[first : (first := first + len(part))] = h5py.VirtualSource(
                name, data, part.shape
            )
            if not channels:
                master[f"{data}_{number:06}"] = h5py.ExternalLink(name, data)
        if not apart:
            master.create_dataset(data, data=frames, **storage)
        elif channels:
            master.create_virtual_dataset(data, layout)
        own = f"threshold_{channels}_channel/" if channels else "detectorSpecific/"
        master[detector + own + "pixel_mask"] = np.zeros(frames.shape[-2:], "u4")
        master[detector + own + "pixel_mask"][0, 1] = 1
        master[
            "entry/instrument/beam/incident_energy"
            if channels
            else detector + own + "photon_energy"
        ] = 2e5
        if channels:
            names = [f"threshold_{i + 1}" for i in range(channels)]
            master["entry/data/channel"] = names
            master["entry/data"].attrs["default_slice"] = [".", names[-1], ".", "."]
        if saturation:
            master[detector + "saturation_value"] = saturation
    return path


def empad_raw(path, frames):
    stored = np.full((len(frames), 130, 128), 1e9, "<f4")
    stored[:, :128] = frames
    stored.tofile(path)


def empad(path, counts, more=""):
    name = "scan_x{1}_y{0}.raw".format(*counts.shape)
    empad_raw(path.with_name(name), counts.reshape(-1, 128, 128))
    path.write_text(f'<root><raw_file filename="C:\\data\\{name}"/>{more}</root>')
    return path


def events(path, counts):
    from stempy.io import SparseArray

    frames = counts.reshape(-1, counts[0, 0].size)
    lists = np.empty((len(frames), 2), object)
    for pair, frame in zip(lists, frames, strict=True):
        electrons = np.repeat(np.arange(frame.size, dtype="u4"), frame)
        pair[0], pair[1] = electrons[::2], electrons[1::2]
    SparseArray(lists, counts.shape[:2], counts.shape[2:]).write_to_hdf5(path)
    return path


def emd(path, counts, axes, top="root", first=0, **storage):
    with h5py.File(path, "w") as file:
        group = file.create_group(f"{top}/cube")
        group.attrs["emd_group_type"] = 1 if first else "array"
        group.create_dataset("data", data=counts, **storage)
        for number, (step, unit) in enumerate(axes, first):
            group[f"dim{number}"] = [0, step]
            group[f"dim{number}"].attrs["units"] = unit
    return path


def hyperspy(path, counts, axes, kilovolts, semiangle):
    import dask.array as da
    from rsciio import hspy

    microscope = {"beam_energy": kilovolts, "convergence_angle": semiangle}
    signal = {
        "data": da.from_array(counts, (5, 7, -1, 16)),
        "axes": [
            {"scale": step, "units": unit, "offset": 0, "size": size, "navigate": i < 2}
            for i, ((step, unit), size) in enumerate(zip(axes, counts.shape, strict=True))
        ],
        "metadata": {"General": {"title": "scan"}, "Acquisition_instrument": {"TEM": microscope}},
        "attributes": {"_lazy": True},
        "package_info": {"name": "test", "version": "1"},
    } | {key: {} for key in ("original_metadata", "tmp_parameters", "learning_results", "models")}
    hspy.file_writer(str(path), signal, show_progressbar=False)
    return path


def as_zarr(source, path):
    """The same tree in Zarr's version 2, as HyperSpy writes it."""
    import zarr

    root = zarr.open_group(path, mode="w", zarr_format=2)

    def copy(name, node):
        if isinstance(node, h5py.Dataset):
            root.create_array(name, data=node[()], chunks=node.chunks)
        else:
            values = {key: np.asarray(value).tolist() for key, value in node.attrs.items()}
            root.require_group(name).attrs.update(values)

    with h5py.File(source) as file:
        file.visititems(copy)
    return path


def matlab(path, counts):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["cbed"] = counts.astype(float)
        file["cbed"].attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    return path


def mrc(path, counts, steps_nm):
    rows, columns, height, width = counts.shape
    header = struct.pack("<10i3f", width, height, rows * columns, 6, 0, 0, 0, 1, 1, 1, 1, 1, 1)
    path.write_bytes((header.ljust(208, b"\0") + b"MAP DD").ljust(1024, b"\0") + counts.tobytes())
    notes = {"Scan - Size X": columns, "Scan - Size Y": rows}
    notes |= {
        f"Specimen Pixel Size {a} (nanometers)": s for a, s in zip("YX", steps_nm, strict=True)
    }
    sidecar = path.with_name(path.name.replace("movie.mrc", "info.txt"))
    sidecar.write_text("".join(f"{key} = {value}\n" for key, value in notes.items()))
    return path


def dm_image(counts, axes=None, tags=None):
    axes = (axes or [(1.0, "")] * counts.ndim)[::-1]
    scales = [{"Origin": 0.0, "Scale": float(step), "Units": unit} for step, unit in axes]
    calibrations = {"Brightness": {"Origin": 0.0, "Scale": 1.0, "Units": ""}, "Dimension": scales}
    data = {"Calibrations": calibrations, "Data": counts, "DataType": 10}
    return {"ImageData": data | {"Dimensions": list(counts.shape[::-1])}, "ImageTags": tags or {}}


def dm4(path, images, padding=0):
    """The first image is the thumbnail. `padding` 16-bit zeros come first, as a hole."""

    def write(value):
        if isinstance(value, dict | list):
            entries = value.items() if isinstance(value, dict) else [("", each) for each in value]
            file.write(struct.pack(">2BQ", 0, 0, len(value)))
            for name, entry in entries:
                kind = 20 if isinstance(entry, dict | list) else 21
                file.write(struct.pack(">BH", kind, len(name)) + name.encode() + bytes(8))
                start = file.tell()
                write(entry)
                end = file.tell()
                file.seek(start - 8)
                file.write(struct.pack(">Q", end - start))
                file.seek(end)
            return
        if isinstance(value, str):
            value = np.frombuffer(value.encode("utf-16-le"), "<u2")
        if isinstance(value, np.ndarray):
            file.write(b"%%%%" + struct.pack(">4Q", 3, 20, 4, value.size))
            if value.size and value.strides[-1] == 0:
                file.seek(2 * value.size, 1)
            else:
                file.write(value.astype("<u2").tobytes())
        else:
            code, form = (3, "<i") if isinstance(value, int) else (7, "<d")
            file.write(b"%%%%" + struct.pack(">2Q", 1, code) + struct.pack(form, value))

    hole = [dm_image(np.broadcast_to(0, (padding // 65536, 65536)))] if padding else []
    with path.open("wb") as file:
        file.write(struct.pack(">IQI", 4, 0, 1))
        write({"ImageList": images[:1] + hole + images[1:], "Thumbnails": [{"ImageIndex": 0}]})
        file.write(bytes(8))
    return path
