"""Small slides in the real formats. They prove the wiring, not fidelity to a scanner."""

import struct
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image

TILE = 128


def levels_of(image, count):
    pictures = [Image.fromarray(image)]
    while len(pictures) < count:
        pictures.append(pictures[-1].crop((0, 0, pictures[-1].width // 2 * 2, pictures[-1].height // 2 * 2)).reduce(2))
    return [np.asarray(picture) for picture in pictures]


def write_tiff(path, image, microns=0.5, levels=3, ome=False):
    with tifffile.TiffWriter(path, ome=ome) as tiff:
        for level, pixels in enumerate(levels_of(image, levels)):
            options = {"resolution": (1e4 / microns / 2**level,) * 2, "resolutionunit": "CENTIMETER"} if microns else {}
            options["metadata"] = None
            if ome and not level:
                options |= {"subifds": levels - 1, "metadata": {"PhysicalSizeX": microns, "PhysicalSizeY": microns}}
            tiff.write(
                pixels, tile=(TILE, TILE), compression="zlib", photometric="rgb", subfiletype=int(level > 0), **options
            )
    return Path(path)


def _node(*fields):
    body, offset = b"", 24
    for number, (kind, tag, data) in enumerate(fields, 1):
        offset += 16 + len(data)
        body += struct.pack("<IiII", kind, tag, offset if number < len(fields) else 0, len(data)) + data
    return struct.pack("<HHIQII", 24, 21321, 2, 24, len(fields), 0) + body


def _child(tag, *fields):
    return 0x10000001, tag, _node(*fields)


def _text(tag, text):
    return 8192, tag, (text + "\0").encode("utf-16-le")


def _ets(image, levels, codec):
    encode = {0: np.ndarray.tobytes, 3: lambda tile: imagecodecs.jpeg2k_encode(tile, level=0, codecformat="j2k")}[codec]
    header = struct.pack("<4s9I", b"ETS\0", 0x30001, 2, 3, 4, codec, 100, TILE, TILE, 1).ljust(152, b"\0") + b"\1"
    pixels, table = b"", []
    for level, picture in enumerate(levels_of(image, levels)):
        padded = np.pad(picture, ((0, -picture.shape[0] % TILE), (0, -picture.shape[1] % TILE), (0, 0)))
        for y, x in np.ndindex(padded.shape[0] // TILE, padded.shape[1] // TILE):
            data = bytes(encode(np.ascontiguousarray(padded[y * TILE :, x * TILE :][:TILE, :TILE])))
            table.append(struct.pack("<I4iQII", 4, x, y, 0, level, 292 + len(pixels), len(data), 0))
            pixels += data
    start = struct.pack("<4s3I" + "QII" * 3, b"SIS\0", 64, 2, 4, 64, 228, 0, 292 + len(pixels), len(table), 0, 0, 0, 0)
    return start + header.ljust(228, b"\0") + pixels + b"".join(table)


def write_vsi(path, scenes, microns=0.25, levels=3, codec=3):
    """`scenes` maps names to images. They are stored without loss."""
    path, stacks = Path(path), []
    for number, (name, image) in enumerate(scenes.items()):
        frame = path.with_name(f"_{path.stem}_") / f"stack{10001 + number}" / "frame_t.ets"
        frame.parent.mkdir(parents=True)
        frame.write_bytes(_ets(image, levels, codec))
        size = (259, 2053, struct.pack("<4i", 0, 0, image.shape[1], image.shape[0]))
        scale = [(260, 2019, struct.pack("<2d", microns, microns)), _text(2020, "10^-6m^1")] if microns else []
        pixels = _child(2002, _child(2018, (5, 20005, struct.pack("<i", 1)), size))
        stacks.append(_child(2001, pixels, _child(2005, _text(2030, name), (5, 2074, struct.pack("<i", 0)), *scale)))
    tree = _node(_child(2000, *stacks))
    tree += b"\0" * (len(tree) % 2)
    tags = {256: 1, 257: 1, 258: 8, 259: 1, 262: 1, 273: 8, 277: 1, 278: 1, 279: 1}  # A one-pixel preview.
    directory = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", t, 4, 1, v) for t, v in tags.items())
    path.write_bytes(struct.pack("<2sHI", b"II", 42, 8 + len(tree)) + tree + directory + bytes(4))
    return path
