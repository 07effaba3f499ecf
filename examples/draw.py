"""Draws the example pictures: `python examples/draw.py`. They show no real person or product."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

SIZE = (600, 900)
FINE = 2  # drawn at twice the size, for smooth edges
RANDOM = np.random.default_rng(0)
Y, X = np.mgrid[: SIZE[1] * FINE, : SIZE[0] * FINE] / FINE
Points = list[tuple[float, float]]


def noise(down: float, across: float) -> np.ndarray:
    coarse = RANDOM.normal(size=(int(SIZE[1] / down) + 2, int(SIZE[0] / across) + 2)).astype(np.float32)
    return np.asarray(Image.fromarray(coarse).resize(X.shape[::-1], Image.Resampling.BICUBIC))


def plain(color: str) -> np.ndarray:
    return np.asarray(Image.new("RGB", X.shape[::-1], color), np.float32)


def striped(ground: str, stripe: str) -> np.ndarray:
    return np.where(((Y + noise(90, 70)) % 20 < 8)[..., None], plain(stripe), plain(ground))


def floral(ground: str) -> np.ndarray:
    cloth = Image.new("RGB", X.shape[::-1], ground)
    pen = ImageDraw.Draw(cloth)
    for x, y in (np.mgrid[0:1200:115, 0:1800:115].reshape(2, -1).T + RANDOM.normal(0, 22, (176, 2))).tolist():
        size, petal = RANDOM.uniform(16, 30), str(RANDOM.choice(["#ffffff", "#f7c6d0", "#ffe9b0"]))
        for angle in RANDOM.uniform(0, 6.28, 2):
            turns = [(0, 0), (-0.3, 1.6), (0, 2.6), (0.3, 1.6)]
            leaf = [(x + r * size * np.cos(angle + a), y + r * size * np.sin(angle + a)) for a, r in turns]
            pen.polygon(leaf, "#4f7d4a")
        for angle in np.arange(6) * 1.047 + RANDOM.random():
            pen.circle(
                (x + 0.8 * size * np.cos(angle), y + 0.8 * size * np.sin(angle)), size / 2, petal, "#b36"
            )
        pen.circle((x, y), size / 2.6, "#e0a020")
    return np.asarray(cloth, np.float32)


def both_sides(half: Points) -> Points:
    return [*half, *[(-x, y) for x, y in half[::-1]]]


class Picture:
    """Coordinates run from the middle of the picture's top edge, scaled by `zoom` and raised by `lift`."""

    def __init__(self, zoom: float = 1, lift: float = 0) -> None:
        self.zoom, self.lift = zoom, lift
        self.pixels = plain("#eeedea") - (Y / 120)[..., None]

    def _drawn(self, points: Points, width: float = 0) -> np.ndarray:
        sheet = Image.new("F", X.shape[::-1])
        placed = [(FINE * (300 + self.zoom * x), FINE * self.zoom * (y - self.lift)) for x, y in points]
        if width:
            ImageDraw.Draw(sheet).line(placed, 1, round(FINE * self.zoom * width), "curve")
        else:
            ImageDraw.Draw(sheet).polygon(placed, 1)
        return np.asarray(sheet)

    def piece(
        self, points: Points, cloth: np.ndarray, folds: float = 1, soft: float = 5, width: float = 0
    ) -> None:
        """Lit from the upper left, with a shadow on what lies below."""
        shape = (ndimage.gaussian_filter(self._drawn(points, width), soft) > 0.5).astype(np.float32)
        relief = 22 * ndimage.gaussian_filter(shape, 16) + folds * (
            1.5 * noise(150, 17) + 0.5 * noise(35, 22)
        )
        down, across = np.gradient(relief)
        light = (1 + 0.55 * across + 0.3 * down + 0.018 * folds * noise(1, 1)) * (0.72 + relief / 80)
        self.pixels *= 1 - 0.22 * ndimage.gaussian_filter(np.roll(shape, (7, 5), (0, 1)), 7)[..., None]
        self.pixels = np.where(shape[..., None] > 0, (cloth + 8) * light[..., None] - 8, self.pixels)

    def pair(self, points: Points, cloth: np.ndarray, folds: float = 1, soft: float = 5) -> None:
        for side in (1, -1):
            self.piece([(side * x, y) for x, y in points], cloth, folds, soft)

    def seam(self, points: Points, color: str, width: float = 1) -> None:
        for side in (1, -1):
            line = 0.6 * self._drawn([(side * x, y) for x, y in points], width)[..., None]
            self.pixels += line * (plain(color) - self.pixels)

    def dot(self, x: float, y: float, radius: float, color: str, tall: float = 1) -> None:
        turn = np.linspace(0, 6.28, 30)
        self.piece(
            list(zip(x + radius * np.cos(turn), y + tall * radius * np.sin(turn), strict=True)),
            plain(color),
            0,
            1,
        )

    def save(self, name: str) -> None:
        picture = Image.fromarray(self.pixels.clip(0, 255).astype(np.uint8)).resize(
            SIZE, Image.Resampling.LANCZOS
        )
        picture.save(Path(__file__).parent / "photos" / f"{name}.jpg", quality=88)


def t_shirt(picture: Picture, cloth: np.ndarray) -> None:
    picture.pair([(70, 172), (92, 190), (120, 258), (84, 276), (62, 236)], cloth)
    picture.piece(
        both_sides([(0, 184), (16, 179), (27, 158), (74, 173), (70, 250), (65, 330), (72, 415), (0, 420)]),
        cloth,
    )
    picture.piece([(-27, 160), (-17, 178), (0, 184), (17, 178), (27, 160)], cloth, 0, 1, width=5)


def jeans(picture: Picture, cloth: np.ndarray) -> None:
    picture.pair(
        [(-1, 385), (63, 385), (79, 465), (69, 620), (60, 812), (19, 812), (14, 630), (-1, 500)], cloth, 1.4
    )
    picture.piece(both_sides([(0, 383), (62, 380), (65, 396), (0, 400)]), cloth, soft=2)
    picture.seam([(32, 400), (38, 418), (52, 428), (70, 430)], "#c9a15c")
    picture.seam([(0, 400), (0, 495)], "#182238", 1.5)
    picture.seam([(21, 803), (59, 803)], "#c9a15c")
    picture.dot(0, 391, 4, "#b9a88a")


def dress(picture: Picture, cloth: np.ndarray, hem: float = 640) -> None:
    skirt = [(0, 325), (52, 325), (78, 420), (128, hem - 10), (90, hem + 5), (45, hem), (0, hem + 12)]
    picture.piece(both_sides(skirt), cloth, 2)
    picture.piece(
        both_sides([(0, 215), (30, 160), (56, 167), (55, 210), (68, 240), (52, 335), (0, 338)]), cloth
    )


def coat(picture: Picture, cloth: np.ndarray, gap: float = 0, hem: float = 620) -> None:
    picture.pair([(68, 168), (96, 184), (118, 320), (126, 462), (92, 467), (80, 330), (66, 250)], cloth)
    picture.pair(
        [(26, 150), (78, 170), (76, 260), (72, 350), (96, hem - 10), (gap - 2, hem), (gap - 2, 290)], cloth
    )
    picture.pair(
        [(22, 140), (44, 156), (56, 188), (44, 194), (60, 208), (gap, 305), (22, 200)], cloth * 1.25, 0.5, 1.5
    )
    picture.pair([(38, 410), (76, 408), (79, 470), (41, 473)], cloth * 1.1, 0.5, 1.5)
    picture.pair([(36, 402), (77, 400), (78, 420), (37, 422)], cloth * 1.3, 0.5, 1.5)
    for y in (315, 365, 415):
        picture.dot(gap + 10, y, 5, "#5a5148")


def person(skin: str, hair: str) -> Picture:
    picture = Picture()
    flesh = plain(skin)
    picture.piece(both_sides([(0, 30), (28, 36), (44, 70), (48, 150), (0, 150)]), plain(hair), 2, 12)
    picture.pair(
        [(4, 470), (68, 470), (58, 630), (60, 700), (47, 835), (27, 835), (20, 700), (20, 630)], flesh, 0, 9
    )
    picture.pair(
        [(62, 175), (88, 186), (106, 320), (116, 450), (122, 490), (104, 512), (97, 455), (78, 325)],
        flesh,
        0,
        8,
    )
    picture.piece(both_sides([(0, 115), (16, 115), (19, 155), (68, 176), (50, 330), (0, 330)]), flesh, 0)
    picture.dot(0, 90, 31, skin, tall=1.35)
    picture.pair([(-2, 42), (24, 46), (36, 92), (22, 68), (-2, 56)], plain(hair), 2)
    picture.seam([(8, 88), (13, 86), (19, 88)], "#1c1410", 3)
    picture.seam([(7, 79), (20, 78)], hair, 1.5)
    picture.seam([(0, 104), (4, 103)], "#5b3a2a", 1.5)
    picture.seam([(0, 117), (9, 115)], "#8a3030", 3.5)
    picture.pair(
        [(22, 800), (52, 800), (53, 838), (68, 868), (62, 880), (28, 878), (20, 850)],
        plain("#3a2418"),
        0.4,
        4,
    )
    return picture


def main() -> None:
    denim, wool = plain("#3b5a8c"), plain("#222226")
    products = {
        "striped-t-shirt": (2.1, 80, lambda picture: t_shirt(picture, striped("#f6f4ee", "#27386b"))),
        "white-t-shirt": (2.1, 80, lambda picture: t_shirt(picture, plain("#ffffff") + 12)),
        "blue-jeans": (1.8, 345, lambda picture: jeans(picture, denim)),
        "floral-dress": (1.55, 115, lambda picture: dress(picture, floral("#b3262f"))),
        "black-coat": (1.6, 100, lambda picture: coat(picture, wool)),
    }
    for name, (zoom, lift, draw) in products.items():
        picture = Picture(zoom, lift)
        draw(picture)
        picture.save(name)

    picture = Picture(2.6, 110)
    picture.piece(
        [(44 * np.cos(a), 265 - 95 * np.sin(a)) for a in np.linspace(0, np.pi, 20)], plain("#6b3f22"), 0, 1, 7
    )
    picture.piece(both_sides([(0, 250), (78, 250), (96, 385), (0, 388)]), plain("#8a532c"), 0.3, 14)
    picture.piece(both_sides([(0, 248), (79, 248), (84, 310), (0, 326)]), plain("#93592f"), 0.3, 9)
    picture.dot(0, 312, 7, "#e0bd62")
    picture.save("brown-bag")

    picture = person("#e3b595", "#4a2f1e")
    dress(picture, floral("#b3262f"), hem=720)
    coat(picture, wool, gap=38, hem=510)
    picture.save("coat-over-dress")

    picture = person("#8a5a3c", "#17120f")
    jeans(picture, denim)
    t_shirt(picture, striped("#f6f4ee", "#27386b"))
    picture.save("t-shirt-and-jeans")


if __name__ == "__main__":
    main()
