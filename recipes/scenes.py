"""Badly lit pictures, each beside a good one of its scene. All are H,W,3 floats in 0..1, as sRGB or as light."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from warpcli.enhance.light import to_light, to_srgb
from warpcli.ops.bilateral import LUMA

Pair = tuple[np.ndarray, np.ndarray]  # as it was shot, and as it should be

_PIVOT = 0.46  # middle grey, which a change of contrast leaves where it is


def _contrast(picture: np.ndarray, power: float) -> np.ndarray:
    """A camera's S-curve. `1 / power` undoes it."""
    picture = picture.clip(0, 1)
    above = _PIVOT * (picture / _PIVOT) ** power
    return above / (above + (1 - _PIVOT) * ((1 - picture) / (1 - _PIVOT)) ** power)


def _saturated(picture: np.ndarray, factor: float) -> np.ndarray:
    grey = (picture @ LUMA)[..., None]
    return (grey + factor * (picture - grey)).clip(0, 1)


class Camera:
    """From light to a picture and back, with an S-curve and a shoulder that reaches white at `white`."""

    def __init__(self, power: float, white: float) -> None:
        self._power, self._white, self._bend = power, white, 1 - 1 / white

    def develop(self, light: np.ndarray) -> np.ndarray:
        light = light.clip(0, self._white)
        return _contrast(to_srgb(light / (1 + self._bend * light)), self._power)

    def light(self, picture: np.ndarray) -> np.ndarray:
        shown = to_light(_contrast(picture, 1 / self._power))
        return shown / (1 - self._bend * shown)


def _fused(light: np.ndarray, camera: Camera) -> np.ndarray:
    """Mertens's fusion of three exposures."""
    bracket = [255 * camera.develop(light * 2**stops) for stops in (-1.5, 0, 1.5)]
    return cv2.createMergeMertens(1, 1, 1).process(bracket).clip(0, 1)


def _left_over(stops: float) -> float:
    """What a correction leaves of too much light. Beside whites that cannot come back, a full one would look harsh."""
    return 2 ** max(0.25 * stops, 0)


class Studio:
    """Draws pairs at random from photos and from panoramas in linear light."""

    def __init__(self, photos: Sequence[np.ndarray], panoramas: Sequence[np.ndarray], side: int, seed: int) -> None:
        self._photos, self._panoramas, self._side = photos, panoramas, side
        self._random = np.random.default_rng(seed)
        self.faults: dict[str, Callable[[], Pair]] = {
            "good": self.good,
            "on white": self.on_white,
            "low key": self.low_key,
            "dark": lambda: self.exposed(-3.5, -0.8),
            "very dark": lambda: self.exposed(-7.5, -3.5),
            "bright": lambda: self.exposed(0.8, 3.5),
            "flat": self.flat,
            "hazy": self.hazy,
            "backlit": self.backlit,
            "dark panorama": lambda: self.panorama(-6, -0.8),
            "bright panorama": lambda: self.panorama(1, 3.5),
        }

    def pair(self, fault: str) -> Pair:
        """The shot is rounded to 8 bits."""
        shot, wanted = self.faults[fault]()
        return np.rint(255 * shot.clip(0, 1), dtype=np.float32) / 255, wanted.clip(0, 1).astype(np.float32)

    def good(self) -> Pair:
        photo = self._well_lit() if self._chance(0.25) else self._photo()
        return photo, photo

    def on_white(self) -> Pair:
        """A subject that is well lit, on a pale backdrop or under a sky that has burnt out."""
        photo = np.where(self._shape(0.15, 0.8), self._well_lit(), np.float32(self._between(0.82, 1.15)).clip(max=1))
        return photo, photo

    def low_key(self) -> Pair:
        """A subject in a pool of light, before a dark, plain backdrop."""
        blur = cv2.GaussianBlur(self._photo(), (0, 0), self._side / 10) * self._between(0.02, 0.28)
        pool = cv2.GaussianBlur(self._shape(0.1, 0.4).astype(np.float32), (0, 0), self._side * self._between(0.01, 0.1))
        photo = blur + pool[..., None] * (self._photo() - blur)
        return photo, photo

    def exposed(self, least: float, most: float) -> Pair:
        """By so many stops."""
        camera, stops = self._camera(), self._between(least, most)
        light = camera.light(self._well_lit())
        pair = camera.develop(self._noisy(light * 2**stops)), camera.develop(light * _left_over(stops))
        return self._with_lamps(*pair) if stops < 0 else pair

    def flat(self) -> Pair:
        """As a raw file looks with no tone curve: exposed for its highlights, and dull."""
        photo = self._well_lit()
        camera = Camera(self._between(1.05, 1.4), self._between(1, 2.5))
        shot = to_srgb(camera.light(photo).clip(0) * 2 ** self._between(-1.7, -0.2))
        return _saturated(shot.clip(0, 1), self._between(0.8, 1.05)), photo

    def hazy(self) -> Pair:
        photo, haze = self._well_lit(), self._between(0.06, 0.45)
        return to_srgb((1 - haze) * to_light(photo) + haze * self._between(0.35, 1)), photo

    def backlit(self) -> Pair:
        """A subject in the shade, before a bright view or beside a window."""
        subject, camera = self._well_lit(), self._camera()
        view = camera.develop(camera.light(self._well_lit()) * 2 ** self._between(0, 3.5) + self._between(0, 1) ** 3)
        shaded = camera.develop(self._noisy(camera.light(subject) * 2 ** self._between(-5, -2)))
        is_subject = self._shape(0.08, 0.6, centred=0.5) if self._chance(0.7) else ~self._shape(0.05, 0.5)
        return np.where(is_subject, shaded, view), np.where(is_subject, 0.95 * subject, view)

    def panorama(self, least: float, most: float) -> Pair:
        light, camera, stops = self._view(), self._camera(), self._between(least, most)
        return camera.develop(self._noisy(light * 2**stops)), _fused(light * _left_over(stops), camera)

    def _well_lit(self) -> np.ndarray:
        """A low key is a choice to respect, but not one to make for the photographer."""
        if self._chance(0.25):
            return _fused(self._view(), Camera(self._between(1.2, 1.5), self._between(1, 2)))
        while not 0.32 < np.mean((photo := self._photo()) @ LUMA) < 0.7:
            pass
        return photo

    def _photo(self) -> np.ndarray:
        """From so few photos, a network would learn each one's histogram. So many are made of two, evenly lit."""
        photo = self._crop()
        if not self._chance(0.5):
            return photo
        other = self._crop()
        return np.where(self._shape(0.15, 0.6), other ** float(np.log(photo.mean()) / np.log(other.mean())), photo)

    def _crop(self) -> np.ndarray:
        """Most of a photo, with other colours and a little more or less light."""
        photo = self._photos[self._random.integers(len(self._photos))]
        rows, columns = (self._span(side) for side in photo.shape[:2])
        crop = np.rot90(photo[rows][:, columns], self._random.integers(4)).astype(np.float32) / 255
        if self._chance(0.4):
            crop = crop[..., self._random.permutation(3)]
        crop = _saturated(crop, 0 if self._chance(0.04) else self._between(0.75, 1.2))
        return _contrast(crop**2 ** self._between(-0.25, 0.2), self._between(0.95, 1.2))

    def _span(self, size: int) -> np.ndarray:
        length = size * (1 - 0.45 * self._between(0, 1) ** 2)
        return (self._between(0, size - length) + (np.arange(self._side) + 0.5) * length / self._side).astype(int)

    def _view(self) -> np.ndarray:
        """Through a lens that is pointed near the horizon, and exposed for its mean."""
        panorama = self._panoramas[self._random.integers(len(self._panoramas))]
        reach, pitch, yaw = self._between(0.45, 1.1), self._between(-0.25, 0.2), self._between(0, 2 * np.pi)
        down, right = np.meshgrid(*(np.linspace(-a * reach, a * reach, self._side) for a in (0.7, 1)), indexing="ij")
        down, ahead = down * np.cos(pitch) + np.sin(pitch), np.cos(pitch) - down * np.sin(pitch)
        x = (np.arctan2(right, ahead) + yaw) / (2 * np.pi) % 1 * panorama.shape[1]
        y = (0.5 + np.arctan2(down, np.hypot(right, ahead)) / np.pi) * panorama.shape[0]
        light = cv2.remap(panorama, x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
        return light * self._between(0.13, 0.2) / np.exp(np.log(light @ LUMA + 1e-4 * light.mean()).mean())

    def _camera(self) -> Camera:
        return Camera(1, 1) if self._chance(0.25) else Camera(self._between(1, 1.35), self._between(1, 2.5))

    def _noisy(self, light: np.ndarray) -> np.ndarray:
        deviation = np.sqrt(10 ** self._between(-6.5, -4) * (light + 1e-3))
        return light + deviation * self._random.standard_normal(light.shape, np.float32)

    def _with_lamps(self, shot: np.ndarray, wanted: np.ndarray) -> Pair:
        """A lamp or a window in a dark room is no sign that the room is well lit."""
        if not self._chance(0.3):
            return shot, wanted
        lamp, colour = self._shape(0.005, 0.15), self._between(0.9, 1.2) - self._random.uniform(0, 0.08, 3)
        return np.where(lamp, colour, shot), np.where(lamp, colour, wanted)

    def _shape(self, least: float, most: float, centred: float = 0) -> np.ndarray:
        """H,W,1: a rectangle or an ellipse over about so much of the picture."""
        area, aspect = self._between(least, most), 2 ** self._between(-0.5, 0.5)
        halves = np.minimum(np.sqrt(area) * np.array([aspect, 1 / aspect]) / 2, 0.5)
        middles = [0.5 + (1 - centred) * self._between(half - 0.5, 0.5 - half) for half in halves]
        y, x = np.abs(np.linspace(0, 1, self._side) - np.array(middles)[:, None]) / halves[:, None]
        inside = np.maximum(y[:, None], x) < 1 if self._chance(0.5) else np.hypot(y[:, None], x) < 1.13
        return inside[..., None]

    def _between(self, low: float, high: float) -> float:
        return float(self._random.uniform(low, high))

    def _chance(self, probability: float) -> bool:
        return self._between(0, 1) < probability
