"""An image file becomes the bytes that Pillow makes of it, or is refused."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from harness import built_test_program, run
from harness.pictures import jpeg_claiming, picture, pillow_pixels, png_chunk, raw_png, saved

SIZE = 24


def probe(data, size=SIZE, resample="bilinear", status=0):
    program = built_test_program("image_probe")
    return run(program, size, resample, stdin=data, text=False, status=status)


def pixels_of(data, size=SIZE, resample="bilinear"):
    return np.frombuffer(probe(data, size, resample).stdout, np.uint8).reshape(size, size, 3)


def assert_like_pillow(data, size=SIZE, resample="bilinear"):
    expected = pillow_pixels(data, size, resample)
    np.testing.assert_array_equal(pixels_of(data, size, resample), expected)


def refusal(data):
    return probe(data, status=1).stderr


def rows_of(samples):
    return b"".join(b"\0" + row.tobytes() for row in samples)


def exif_with(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


@pytest.mark.parametrize("resample", ["bilinear", "bicubic"])
@pytest.mark.parametrize(
    ("width", "height", "size"),
    [
        *[(24, 24, 24), (1, 1, 24), (5, 7, 24), (24, 50, 24), (50, 24, 24), (23, 25, 24)],
        *[(301, 10, 24), (10, 301, 24), (60, 130, 24), (130, 60, 24), (3, 4000, 24), (4000, 3, 24)],
        *[(48, 72, 24), (48, 73, 24), (1240, 1754, 896), (640, 480, 896)],
    ],
)
def test_resizing(width, height, size, resample):
    assert_like_pillow(saved(picture(width, height), compress_level=0), size, resample)


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *[("PNG", mode, {}) for mode in ["1", "L", "LA", "P", "RGBA"]],
        ("PNG", "P", {"bits": 4}),
        ("PNG", "L", {"transparency": 128}),
        ("JPEG", "L", {}),
        ("JPEG", "CMYK", {}),
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "RGB", {"keep_rgb": True}),
        ("JPEG", "RGB", {"restart_marker_blocks": 1}),
        *[("JPEG", "RGB", {"subsampling": kind}) for kind in ["4:4:4", "4:2:2", "4:2:0"]],
    ],
)
def test_kinds_of_pixel(kind, mode, options):
    assert_like_pillow(saved(picture(67, 67, mode=mode), kind, **options), 67)


def test_every_value_at_every_opacity():
    values, alphas = np.indices((256, 256), dtype=np.uint8)
    assert_like_pillow(saved(Image.fromarray(np.dstack([values, alphas]))), 256)


def test_a_transparent_colour():
    image = picture(SIZE, SIZE)
    assert_like_pillow(saved(image, transparency=image.getpixel((3, 3))))


@pytest.mark.parametrize(("colour", "channels"), [(0, 1), (2, 3), (4, 2), (6, 4)])
def test_sixteen_bits_keep_their_high_byte(colour, channels):
    samples = np.random.default_rng(0).integers(2**16, size=(SIZE, SIZE, channels))
    deep = raw_png(SIZE, SIZE, rows_of(samples.astype(">u2")), depth=16, colour=colour)
    shallow = raw_png(SIZE, SIZE, rows_of((samples >> 8).astype(np.uint8)), colour=colour)
    np.testing.assert_array_equal(pixels_of(deep), pillow_pixels(shallow, SIZE))


def test_an_interlaced_png():
    samples = np.asarray(picture(29, 19))
    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2)]
    rows = b"".join(rows_of(samples[y::dy, x::dx]) for y, dy, x, dx in [*passes, (1, 2, 0, 1)])
    assert_like_pillow(raw_png(29, 19, rows, interlace=1))


def test_gamma_and_texts_are_passed_over():
    rows = rows_of(np.asarray(picture(SIZE, SIZE)))
    gamma = png_chunk(b"gAMA", struct.pack(">I", 100_000))
    texts = png_chunk(b"zTXt", b"key\0\0" + zlib.compress(bytes(7 << 20))) * 900
    found = pixels_of(raw_png(SIZE, SIZE, rows, before=gamma + texts))
    np.testing.assert_array_equal(found, pillow_pixels(raw_png(SIZE, SIZE, rows), SIZE))


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_orientation(kind, orientation):
    exif = exif_with(orientation)
    exif.endian = "<" if orientation % 2 else ">"
    assert_like_pillow(saved(picture(50, 31), kind, exif=exif))


def test_exif_after_the_pixels_or_another_segment():
    image, exif = picture(50, 31), exif_with(6).tobytes()
    chunk = png_chunk(b"eXIf", exif.removeprefix(b"Exif\0\0"))
    assert_like_pillow(raw_png(50, 31, rows_of(np.asarray(image)), after=chunk))
    data = saved(image, "JPEG", exif=exif)
    assert_like_pillow(data[:2] + b"\xff\xe1\0\x06xmp\0" + data[2:])


def test_flaws_that_leave_a_jpeg_whole():
    image = picture(50, 31)
    data = saved(image, "JPEG")
    for flawed in [
        saved(image, "JPEG", exif=b"Exif\0\0MM\0*\xff\xff\xff\xf0"),
        data + b"a video follows",
        data.replace(b"\xff\xda", b"\0\0\xff\xda"),
    ]:
        np.testing.assert_array_equal(pixels_of(flawed), pillow_pixels(data, SIZE))


FILES = {
    "PNG": saved(picture(40, 40)),
    "JPEG": saved(picture(40, 40), "JPEG", exif=exif_with(6)),
    "progressive JPEG": saved(picture(40, 40), "JPEG", progressive=True),
}


@pytest.mark.parametrize("name", FILES)
def test_a_cut_file_is_refused(name):
    data = FILES[name]
    for length in [*np.geomspace(4, len(data) - 1, 25, dtype=int), len(data) - 1]:
        assert f"{name.split()[-1]} file is damaged" in refusal(data[:length])


@pytest.mark.parametrize("name", FILES)
def test_a_changed_byte_never_crashes(name, sweep):
    random = np.random.default_rng(0)
    for place in random.integers(len(FILES[name]), size=2000 if sweep else 40):
        data = bytearray(FILES[name])
        data[place] ^= random.integers(1, 256)
        # Only PNG has checksums.
        probe(bytes(data), status=1 if name == "PNG" else None)


def test_fewer_pixels_than_the_header_says():
    assert "damaged" in refusal(raw_png(8, 8, bytes(25 * 7)))
    assert "damaged" in refusal(jpeg_claiming(16, 64))


def test_other_files_are_refused():
    assert "empty" in refusal(b"")
    for data in [saved(picture(8, 8), "GIF"), b"<html>"]:
        assert "neither a PNG nor a JPEG" in refusal(data)


@pytest.mark.parametrize("claiming", [raw_png, jpeg_claiming])
def test_the_pixel_limit(claiming):
    for width, height in [(8193, 8192), (65535, 65535), (1, 65501)]:
        message = refusal(claiming(width, height))
        assert f"{width} by {height}" in message and str(2**26) in message
    assert "damaged" in refusal(claiming(8192, 8192))


def test_the_limit_on_scans():
    data = saved(picture(16, 16, mode="L"), "JPEG", progressive=True)
    start = data.index(b"\xff\xda")
    first_scan = data[start : data.index(b"\xff\xc4", start)]
    # This scan, of coefficients that are never refined, may be repeated.
    first_scan = first_scan[:9] + b"\0" + first_scan[10:]
    few, many = (data[:start] + first_scan * count + b"\xff\xd9" for count in [100, 101])
    assert pixels_of(few).any() and Image.open(io.BytesIO(many)).load()
    assert "more scans than the limit of 100" in refusal(many)
