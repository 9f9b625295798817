import io
from itertools import combinations, pairwise, product

import av
import cv2
import numpy as np
import pytest

from tests.scenes import Scene
from warpcli.flow import estimate
from warpcli.flow.shots import change, exposure_curves, is_cut, is_repeat

SIZES = pytest.mark.parametrize("size", [(48, 64), (270, 480), (320, 180)], ids=str)


def levels(picture):
    return np.clip(np.round(picture), 0, 255).astype(np.uint8)


def scene(seed, height, width):
    """Noise with equal strength at every scale, as in a photo."""
    random = np.random.default_rng(seed)
    octaves = (random.normal(size=(height // step + 2, width // step + 2)) for step in (2, 4, 8, 16, 32, 64))
    total = sum(cv2.resize(octave, (width, height), interpolation=cv2.INTER_CUBIC) for octave in octaves)
    return levels(110 + 40 * (total - total.mean()) / total.std())


def noise(seed, height, width, sigma=0):
    white = np.random.default_rng(seed).integers(0, 256, (height, width), np.uint8)
    return cv2.GaussianBlur(white, (0, 0), sigma) if sigma else white


def pan(size, share):
    height, width = size
    wide, shift = scene(0, height, 2 * width), round(share * width)
    return wide[:, :width], wide[:, shift : shift + width]


def turned(picture, degrees, zoom):
    size = picture.shape[::-1]
    matrix = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), degrees, zoom)
    return cv2.warpAffine(picture, matrix, size, borderMode=cv2.BORDER_REFLECT)


def grainy(picture, seed):
    return picture + np.random.default_rng(seed).normal(0, 8, picture.shape)


def subtitled(picture):
    height, width = picture.shape
    return cv2.putText(picture.copy(), "Some words", (width // 4, height * 9 // 10), 0, width / 400, 255)


def verdicts(first, second):
    return {is_cut(levels(first), levels(second)), is_cut(levels(second), levels(first))}


def repeats(frames):
    changes = [change(*pair) for pair in pairwise(frames)]
    return [is_repeat(changes[max(k - 3, 0) : k + 4], min(k, 3)) for k in range(len(changes))]


def coded(frames, crf):
    """The lumas after x264, with key frames that land on repeats."""
    file = io.BytesIO()
    with av.open(file, "w", "mp4") as video:
        stream = video.add_stream("libx264", 24, options={"crf": str(crf), "g": "5", "threads": "1"})
        stream.height, stream.width = frames[0].shape
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        video.mux(stream.encode())
    with av.open(io.BytesIO(file.getvalue())) as video:
        return [frame.to_ndarray()[: frame.height] for frame in video.decode(video=0)]


TREATMENTS = {
    "plain": lambda picture: picture,
    "dark": lambda picture: 16 + 0.15 * picture,
    "equalised": cv2.equalizeHist,
    "letterboxed": lambda picture: np.pad(picture, ((len(picture) // 6,), (0,)), constant_values=16),
    "pillarboxed": lambda picture: np.pad(picture, ((0,), (picture.shape[1] // 6,))),
    "subtitled": subtitled,
}
EVENTS = {
    "gain": lambda picture: picture * 3.0,
    "offset": lambda picture: picture + 120.0,
    "half lit": lambda picture: picture + 120.0 * (np.indices(picture.shape)[1] > picture.shape[1] / 2),
    "white": lambda picture: np.full_like(picture, 235),
    "fade": lambda picture: picture * 0.5,
    "grain": lambda picture: grainy(picture, 0),
    "zoom": lambda picture: turned(picture, 0, 1.15),
    "rotation": lambda picture: turned(picture, 6, 1),
    "compression": lambda picture: cv2.imdecode(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 10])[1], 0),
}


@SIZES
@pytest.mark.parametrize("treat", TREATMENTS.values(), ids=TREATMENTS)
def test_another_scene_is_a_cut_and_a_fast_pan_is_not(size, treat):
    assert verdicts(treat(scene(1, *size)), treat(scene(2, *size))) == {True}
    assert verdicts(*map(treat, pan(size, 0.35))) == {False}


@SIZES
@pytest.mark.parametrize("event", EVENTS.values(), ids=EVENTS)
def test_what_happens_within_a_shot_is_no_cut(size, event):
    first, second = pan(size, 0.02)
    assert verdicts(first, event(second)) == {False}


@SIZES
@pytest.mark.parametrize("sigma", [0, 1, 3])
def test_noise_is_a_picture_like_any_other(size, sigma):
    first = noise(0, *size, sigma)
    assert verdicts(first, np.roll(first, (3, 11), (0, 1))) == {False}
    assert verdicts(first, noise(1, *size, sigma)) == {True}


@pytest.mark.parametrize(("side", "textured"), list(product([4, 16, 32], [False, True])))
@pytest.mark.parametrize("background", [np.zeros((48, 64)), np.full((48, 64), 90), scene(0, 48, 64)])
def test_a_square_that_moves_far_is_no_cut(background, side, textured):
    frames = [background.copy(), background.copy()]
    for frame, x in zip(frames, (6, 26), strict=True):
        frame[10 : 10 + side, x : x + side] = noise(0, side, side) if textured else 220
    assert verdicts(*frames) == {False}


def test_flat_frames_are_told_by_their_levels():
    picture, black = scene(0, 48, 64), np.zeros((48, 64))
    assert verdicts(picture, black) == verdicts(black + 60, black + 110) == verdicts(black, black + 255) == {True}
    assert verdicts(picture * 0.1, black) == verdicts(black + 60, black + 88) == {False}
    assert verdicts(grainy(black + 60, 0), grainy(black + 70, 1)) == {False}


@pytest.mark.parametrize("size", [(1, 1), (1, 512), (512, 1), (2, 3), (6, 8), (15, 17)], ids=str)
@pytest.mark.filterwarnings("error")
def test_any_size_has_an_answer(size):
    frames = [noise(0, *size), noise(1, *size) // 2, np.zeros(size, np.uint8), np.full(size, 255, np.uint8)]
    for first, second in product(frames, frames):
        answers = is_cut(first, second), exposure_curves(first, second), change(first, second)
        assert first is not second or answers == (False, None, 0)


def test_scenes_with_things_that_move_are_told_apart():
    scenes = [Scene(pan=(3 * k, -k), square=(9, 2 * k), side=90, size=(240, 320), seed=k) for k in range(6)]
    pairs = [[cv2.cvtColor(each.frame(time), cv2.COLOR_RGB2GRAY) for time in (0, 2)] for each in scenes]
    assert not any(is_cut(*pair) or exposure_curves(*pair) for pair in pairs)
    assert all(is_cut(one[0], other[0]) for one, other in combinations(pairs, 2))


@pytest.mark.parametrize("seed", range(3))
def test_views_that_share_only_their_layout_are_told_apart(seed):
    """Each is bright above and dark below, as landscapes are."""
    light = np.linspace(50, -50, 270)[:, None]
    assert verdicts(*(scene(2 * seed + k, 270, 480) + light for k in (0, 1))) == {True}


def test_real_scenes_are_told_apart(data):
    scenes = [
        [cv2.resize(cv2.imread(str(folder / name), 0), (320, 240)) for name in ("0.png", "2.png")]
        for folder in sorted(data.glob("triplets/davis/*"))
    ]
    assert not any(is_cut(*pair) or exposure_curves(*pair) for pair in scenes)
    assert all(is_cut(one[0], other[0]) for one, other in combinations(scenes, 2))


def test_photos_that_agree_by_chance_are_told_apart(data):
    pairs = [("50d13125b6", "f67f11de4c"), ("1cba10ad9b", "4cd6910a0b"), ("0c49a5cce3", "22ea12c903")]
    for names in pairs:
        photos = (cv2.imread(str(data / f"photos/clic_{name}.jpg"), 0) for name in names)
        assert verdicts(*(cv2.resize(photo, (480, 270), interpolation=cv2.INTER_AREA) for photo in photos)) == {True}


def test_a_pan_towards_the_light_is_no_jump_in_exposure():
    wide = levels(scene(0, 120, 220) * np.linspace(0.4, 1.4, 220))
    assert exposure_curves(wide[:, :160], wide[:, 60:]) is None


@pytest.mark.parametrize("event", ["gain", "offset", "fade"])
@pytest.mark.parametrize("order", [1, -1])
def test_curves_make_the_frames_alike(event, order):
    picture = scene(0, 120, 160)
    first, second = (picture, levels(EVENTS[event](picture)))[::order]
    ours, theirs = exposure_curves(first, second)
    assert ours.dtype == theirs.dtype == np.uint8 and ours.shape == theirs.shape == (256,)
    assert cv2.absdiff(ours[first], theirs[second]).mean() < 2


def test_curves_improve_the_flow_across_a_flash():
    first, second = pan((120, 160), 0.05)
    second = levels(second * 2.0)
    ours, theirs = exposure_curves(first, second)
    plain, evened = (
        np.linalg.norm(estimate(*pair) - (-8, 0), axis=2).mean()
        for pair in ((first, second), (ours[first], theirs[second]))
    )
    assert evened < plain / 2


@pytest.mark.parametrize("crf", [None, 18, 28])
@pytest.mark.parametrize("hold", [1, 1.25, 2, 3, 4])
def test_repeats_are_found_after_coding(hold, crf):
    wide, drawings = scene(0, 144, 600), (np.arange(16) / hold).astype(int)
    frames = [wide[:, 3 * drawing :][:, :528].copy() for drawing in drawings]
    frames = coded(frames, crf) if crf else frames
    sketches = [cv2.resize(frame, (264, 72), interpolation=cv2.INTER_AREA) for frame in frames]
    assert repeats(sketches) == (np.diff(drawings) == 0).tolist()


def test_slow_motion_is_no_repeat_even_beside_a_cut():
    """Half a pixel of 1080p is an eighth of a pixel of its sketch."""
    wide = cv2.resize(scene(0, 60, 90), None, fx=8, fy=8, interpolation=cv2.INTER_CUBIC)
    frames = [cv2.resize(wide[:, x : x + 640], (80, 60), interpolation=cv2.INTER_AREA) for x in range(10)]
    assert not any(repeats(frames[:5] + [255 - frame for frame in frames[5:]]))


def test_a_small_object_on_ones_over_a_background_on_twos_is_no_repeat():
    frames = [np.roll(scene(0, 270, 480) // 2, k // 2 * 6, 1) for k in range(8)]
    for k, frame in enumerate(frames):
        frame[100:104, 100 + k : 104 + k] = 220
    assert not any(repeats(frames))


def test_a_clip_of_two_frames():
    assert is_repeat([0.0], 0) and not is_repeat([2.0], 0)
