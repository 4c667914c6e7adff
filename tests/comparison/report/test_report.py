import io

import numpy as np
import pytest
from PIL import Image as Picture

import pathtracer as pt
from tests.comparison.images import eight_bit, image, noisy, picture

TRUTH = picture()
NAME = """</script><img src=x onerror="document.title='run'"> & <!-- {{ 1 + 1 }}"""


@pytest.fixture
def open_report(browser, tmp_path):
    """Fails the test if the page logs an error or asks for another file."""
    page, events = browser.new_page(viewport={"width": 1300, "height": 900}), []
    page.on("pageerror", events.append)
    page.on("console", events.append)
    page.on("request", lambda request: request.is_navigation_request() or events.append(request.url))

    def opened(result, **options):
        page.goto(result.write_report(tmp_path / "new" / "report", **options).as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield opened
    page.close()
    assert events == []


def on_screen(page):
    """The stage as the user sees it, at the centre of each pixel of the image."""
    shot = Picture.open(io.BytesIO(page.locator("#stage").screenshot())).convert("RGB")
    return np.asarray(shot.resize((64, 48), Picture.Resampling.NEAREST), int)


def values_at(page, x, y, size=(64, 48)):
    box = page.locator("#stage").bounding_box()
    page.mouse.move(
        box["x"] + (x + 0.5) / size[0] * box["width"], box["y"] + (y + 0.5) / size[1] * box["height"]
    )
    return [page.locator(f"#{row}-values td").all_inner_texts() for row in ("reference", "candidate")]


def test_the_wipe_and_the_exposure(open_report):
    page = open_report(pt.compare(TRUTH, TRUTH / np.pi))
    assert page.text_content("#verdict") == "fail"
    assert "1/pi" in page.inner_text("#causes")
    for wipe, stops in (50, 0), (25, -1.5):
        page.fill("#wipe", str(wipe))
        page.fill("#exposure", str(stops))
        expected = np.where(np.arange(64)[:, None] < 0.64 * wipe, TRUTH, TRUTH / np.pi)
        np.testing.assert_allclose(on_screen(page), eight_bit(expected, stops), atol=1)


def test_the_maps_and_the_values_under_the_cursor(open_report):
    reference, candidate = noisy(TRUTH, 0.002, 0), TRUTH.copy()
    candidate[4:12, 4:12] *= 2
    candidate[30, 40], candidate[20, 20] = (-3e5, -1e-7, 0), np.nan
    page = open_report(pt.compare(reference, candidate))
    for x, y in (40, 30), (63, 47):
        np.testing.assert_allclose(
            np.float64(values_at(page, x, y)), [reference.rgb[y, x], candidate[y, x]], rtol=6e-4
        )
    assert values_at(page, 20, 20)[1] == ["not finite"] * 3
    page.click("text=Signed error")
    warmth = on_screen(page) @ [1, 0, -1]
    assert (warmth[4:12, 4:12] > 150).all()
    assert warmth[30, 40] < -150
    assert np.abs(warmth[35:]).max() < 15
    page.click("button:text('Significance')")
    np.testing.assert_array_equal(
        on_screen(page) @ [1, 0, -1] > 150, np.abs(candidate - TRUTH).max(axis=2) > 0
    )


def test_names_stay_text(open_report, tmp_path):
    names = {"object_names": {"1": NAME}, "object_materials": {"1": NAME}}
    path = tmp_path / "<b>&amp;.exr"
    image(TRUTH, aovs={"object_id": np.ones((48, 64), np.uint32)}, **names).save(path)
    page = open_report(pt.compare(path, TRUTH))
    values_at(page, 3, 3)
    assert page.text_content("#objects .name") == page.text_content("#materials .name") == NAME
    assert NAME in page.text_content("#position")
    assert str(path) in page.text_content("h1")
    assert page.locator("img").count() == 0


def test_a_large_noisy_image_takes_under_nine_bytes_a_pixel(open_report, tmp_path):
    frames = [eight_bit(picture(500, 640)), noisy(picture(500, 640), 0.03, 0)]
    page = open_report(pt.compare(*frames[::-1]))
    np.testing.assert_allclose(
        np.float64(values_at(page, 400, 20, (640, 500))[0]), frames[1].rgb[20, 400], rtol=0.01
    )
    assert (tmp_path / "new/report/index.html").stat().st_size < 9 * 500 * 640


def test_a_file_in_the_way_is_kept(tmp_path):
    (tmp_path / "report").write_text("mine")
    with pytest.raises(pt.InputError, match="report: is a file"):
        pt.compare(TRUTH, TRUTH).write_report(tmp_path / "report")
    assert (tmp_path / "report").read_text() == "mine"


def test_the_worst_region_beside_the_explanation(open_report):
    candidate = TRUTH.copy()
    candidate[30:36, 40:46] *= 3
    result = pt.compare(TRUTH, candidate, outliers=0)
    x, y, width, height = result.to_dict()["worst_region"]
    assert x <= 40 < 46 <= x + width
    assert y <= 30 < 36 <= y + height
    page = open_report(pt.compare(TRUTH, TRUTH / 2), title=NAME)
    assert page.text_content("#test") == NAME
    shots = [
        np.asarray(Picture.open(io.BytesIO(panel.screenshot())).convert("RGB")).mean()
        for panel in page.locator("#panels .part").all()
    ]
    assert page.locator("#panels figcaption").all_inner_texts() == [
        "Reference",
        "Candidate",
        "With the causes",
    ]
    assert shots[2] == pytest.approx(shots[1], abs=1)
    assert shots[0] > shots[1] + 10


def test_the_worst_region_is_where_the_error_shows_most():
    """The dark patch is off by the larger factor."""
    truth = np.full((64, 64, 3), 0.5, np.float32)
    truth[:, :32] = 0
    frame = truth.copy()
    frame[8:20, 8:20], frame[40:52, 40:52] = 0.008, 0.15
    x, y, *_ = pt.compare(truth, frame).to_dict()["worst_region"]
    assert (x, y) == pytest.approx((38, 38), abs=2)
