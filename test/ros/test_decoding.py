import io
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image

from mvmwm_core.errors import InputError
from mvmwm_ros.vision.decoding import decode_compressed, decode_image, field_of_view

RGB = np.zeros((48, 64, 3), np.uint8)
RGB[:] = 40, 90, 200
RGB[16:32, 16:48] = 230, 30, 20
PLACES = (24, 32), (4, 4)


def raw(encoding, values, padding=0, big=False):
    rows = np.ascontiguousarray(values).view(np.uint8).reshape(len(values), -1)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    size = {"height": 48, "width": 64, "step": rows.shape[1]}
    return SimpleNamespace(encoding=encoding, data=rows.tobytes(), is_bigendian=big, **size)


def yuv(order):
    """ITU-R BT.601, in limited range."""
    matrix = [[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]
    y, u, v = (RGB / 255 @ np.transpose(matrix) + [16, 128, 128]).round().transpose(2, 0, 1)
    chroma = np.where(np.arange(64) % 2, v, u)
    return np.stack([y, chroma] if order == "yuyv" else [chroma, y], -1).astype(np.uint8)


def bayer(pattern):
    channels = np.tile(np.reshape(["rgb".index(letter) for letter in pattern], (2, 2)), (24, 32))
    return np.take_along_axis(RGB, channels[..., None], -1)


def with_alpha(values):
    return np.pad(values, ((0, 0), (0, 0), (0, 1)), constant_values=9)


RAW = {
    "rgb8": RGB,
    "bgr8": RGB[..., ::-1],
    "rgba8": with_alpha(RGB),
    "bgra8": with_alpha(RGB[..., ::-1]),
    "bgr16": (RGB[..., ::-1].astype("<u2") << 8) + 3,
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), yuv("yuyv")),
    **dict.fromkeys(("yuv422", "uyvy"), yuv("uyvy")),
    **{f"bayer_{pattern}8": bayer(pattern) for pattern in ("rggb", "bggr", "gbrg", "grbg")},
}


def assert_same_colours(frame):
    assert frame.shape == RGB.shape
    for place in PLACES:
        assert frame[place] == pytest.approx(RGB[place].astype(int), abs=4)


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize("encoding", RAW)
def test_a_red_target_is_red_in_every_encoding(encoding, padding):
    assert_same_colours(decode_image(raw(encoding, RAW[encoding], padding)))


@pytest.mark.parametrize(("label", "order"), [("yuv422", "yuyv"), ("yuv422_yuy2", "uyvy")])
def test_yuv_in_the_other_byte_order_than_its_label_is_the_same_picture(label, order):
    assert_same_colours(decode_image(raw(label, yuv(order))))


@pytest.mark.parametrize("label", ["yuv422", "yuyv"])
def test_the_byte_order_of_a_photograph_is_found_under_either_label(label):
    photograph = np.array(Image.open(get_sample_data("grace_hopper.jpg")).resize((64, 48)))
    frame = decode_image(raw(label, cv2.cvtColor(photograph, cv2.COLOR_RGB2YUV_YUY2)))
    assert cv2.absdiff(frame, photograph).mean() < 4


@pytest.mark.parametrize("scale", [1, 0.5, 2, 0.75])
def test_a_camera_matrix_that_was_made_for_another_size_gives_the_same_field_of_view(scale):
    k = np.multiply([615, 0, 322, 0, 615, 243, 0, 0, 1], scale)
    assert field_of_view(SimpleNamespace(width=640, height=480, k=k)) == pytest.approx(42.6, abs=1)


def test_an_uncalibrated_camera_has_no_field_of_view():
    assert field_of_view(SimpleNamespace(width=640, height=480, k=np.zeros(9))) is None


def test_a_bayer_mosaic_that_was_compressed_as_it_is_is_refused():
    data = cv2.imencode(".jpg", bayer("rggb"))[1].tobytes()
    with pytest.raises(InputError, match="loses the colours"):
        decode_compressed(SimpleNamespace(format="bayer_rggb8; jpeg compressed ", data=data))


def test_grey_in_8_and_16_bits_of_either_byte_order():
    grey = RGB[..., 0]
    wide = (grey.astype(np.uint16) << 8) + 1
    for message in (
        raw("mono8", grey),
        raw("mono16", wide),
        raw("mono16", wide.astype(">u2"), big=True),
    ):
        assert np.array_equal(decode_image(message), grey[..., None].repeat(3, -1))


@pytest.mark.parametrize(
    ("suffix", "label"), [(".jpg", "rgb8; jpeg compressed bgr8"), (".png", "")]
)
def test_compressed_pictures(suffix, label):
    data = cv2.imencode(suffix, RGB[..., ::-1])[1]
    assert_same_colours(decode_compressed(SimpleNamespace(format=label, data=data.tobytes())))


def test_a_phones_exif_rotation_is_applied():
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save(file, "jpeg", exif=exif, quality=98)
    assert_same_colours(decode_compressed(SimpleNamespace(format="jpeg", data=file.getvalue())))


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (raw("16UC1", RGB), "16UC1 is depth"),
        (raw("8UC3", RGB), "'8UC3' is unknown; use one of rgb8"),
        (raw("rgba8", RGB), "are not 64 x 48 rgba8"),
        (raw("rgb8", RGB[:40]), "are not 64 x 48 rgb8"),
        (SimpleNamespace(format="16UC1; compressedDepth png", data=b""), "is depth"),
        (
            SimpleNamespace(format="yuv422_yuy2; jpeg compressed mono8", data=b""),
            "loses the colours",
        ),
        (SimpleNamespace(format="h264", data=b"\0\0\0\1"), "not a JPEG or PNG"),
        (SimpleNamespace(format="jpeg", data=b""), "not a JPEG or PNG"),
    ],
)
def test_what_is_not_a_colour_picture_is_named(message, cause):
    with pytest.raises(InputError, match=cause):
        (decode_image if hasattr(message, "encoding") else decode_compressed)(message)


@pytest.mark.parametrize("side", [8193, 12_000, 30_000])
def test_a_huge_compressed_picture_is_refused_before_it_is_unpacked(side, monkeypatch):
    data = bytearray(cv2.imencode(".jpg", RGB)[1])
    size = data.index(b"\xff\xc0") + 5
    data[size : size + 4] = 2 * side.to_bytes(2)
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(InputError, match="2 to 8192 pixels"):
        decode_compressed(SimpleNamespace(format="jpeg", data=data))
