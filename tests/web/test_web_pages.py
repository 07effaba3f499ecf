"""The pages in a real browser."""

import json
import re
import shutil
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright
from serving import EXAMPLES, MARKUP, TOKEN, fill, serving

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = [
    pytest.mark.slow,
    pytest.mark.models,
    pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH"),
]
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def shop(new_client, tmp_path_factory):
    client = new_client()
    ids = fill(client, tmp_path_factory.mktemp("shop"))
    with serving(client) as http:
        yield SimpleNamespace(client=client, url=str(http.base_url), ids=ids)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """Fails its test on a script error, an alert, a breach of its policy or a request to another host."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(90_000)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda box: (box.type == "confirm" or faults.append(box.message), box.accept()))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on(
            "request",
            lambda sent: re.match(r"http(?!://127\.0\.0\.1:)", sent.url) and faults.append(sent.url),
        )
        yield page
    assert faults == []


def button(page, name):
    return page.get_by_role("button", name=name)


def arrive(page, name):
    """Waits until the page is drawn. The last one stays in view until then, and locators would match it."""
    expect(page).to_have_title(f"{name} · fgkg")
    expect(page.locator("main[aria-busy]")).to_have_count(0)


def go(page, name):
    page.get_by_role("navigation").get_by_text(name).click()
    arrive(page, name)


def visit(page, address, title=None):
    page.goto(address)
    arrive(page, title or re.search(r"#/(\w+)", address)[1].title())


def names_in(page, label):
    return page.get_by_label(label, exact=True).locator(".card .name")


def test_browse_keeps_its_filters_and_its_place(shop, page):
    visit(page, f"{shop.url}/#/browse?kind=photo")
    expect(page.locator(".card")).to_have_count(8)
    page.wait_for_function("() => document.querySelector('.card img').naturalWidth > 0")
    page.get_by_role("checkbox", name="dress").press("Space")
    expect(page.locator(".card")).to_have_count(2)
    expect(page.get_by_role("checkbox", name="blue")).to_have_count(0)
    expect(page.get_by_role("checkbox", name="dress")).to_be_focused()
    page.reload()
    expect(page.get_by_text("2 photos")).to_be_visible()
    button(page, "Remove the filter dress").click()
    page.get_by_text("Products", exact=True).click()
    page.get_by_role("searchbox").fill("hat/1")
    expect(page.locator(".card .name")).to_have_text([MARKUP])
    page.get_by_role("searchbox").fill("")
    expect(page.locator(".card")).to_have_count(19)

    # With pages of four, the last card takes several more.
    page.route("**/api/items?*", lambda route: route.continue_(url=f"{route.request.url}&limit=4"))
    # The filters' counts never arrive, so the card is clicked while the page still waits to scroll.
    page.route("**/api/facets?*", lambda route: None, times=1)
    page.evaluate("scrollTo(0, 50)")
    page.reload()
    last = page.get_by_role("link", name="Crew-neck T-shirt")
    page.wait_for_function("() => (scrollBy(0, 2000), document.querySelectorAll('.card').length === 19)")
    last.click()
    arrive(page, "Crew-neck T-shirt")
    expect(page.get_by_role("heading", level=1)).to_have_text("Crew-neck T-shirt")
    page.go_back()
    arrive(page, "Browse")
    expect(last).to_be_in_viewport()
    assert page.evaluate("scrollY") > 500


def test_the_upload_tray_tells_the_truth_and_names_stay_text(shop, client, page):
    page.goto(f"{shop.url}/?collection={client.collection}")
    expect(page.get_by_text("No photos yet")).to_be_visible()
    bag = list((EXAMPLES / "photos" / "brown-bag.jpg").read_bytes())
    dropped = page.evaluate_handle(
        """(text) => {
          const transfer = new DataTransfer();
          for (const [name, bytes] of JSON.parse(text))
            transfer.items.add(new File([new Uint8Array(bytes)], name));
          return transfer;
        }""",
        json.dumps([["bag.jpg", bag], ["again.jpg", bag], [f"{MARKUP}.jpg", [1]]]),
    )
    leaving_asks = "!dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    page.locator(".page").dispatch_event("drop", {"dataTransfer": dropped})
    assert page.evaluate(leaving_asks)
    expect(page.get_by_text("Added 1 photo, 1 was already there, skipped 1")).to_be_visible()
    assert not page.evaluate(leaving_asks)
    expect(page.locator(".failures")).to_contain_text(f"{MARKUP}.jpg: not a JPEG")
    page.locator(".card a").click()
    arrive(page, "Photo")
    button(page, "Delete").click()
    arrive(page, "Browse")
    expect(page.get_by_text("No photos yet")).to_be_visible()
    expect(page.locator(".tray img")).to_have_count(0)


def test_a_product_is_corrected_on_its_page_or_through_its_photo(shop, client, page, tmp_path):
    fill(client, tmp_path)
    visit(page, f"{shop.url}/?collection={client.collection}#/browse?text=merino")
    page.locator(".card a").click()  # it has no photo, and so no garment
    arrive(page, "Merino jumper")
    expect(page.locator(".price")).to_contain_text("69.00")
    button(page, "Correct").click()
    page.get_by_label("Colour").select_option("red")
    button(page.get_by_role("region", name="Tags"), "Save").click()  # the looks below have one each
    expect(page.get_by_role("row", name="Colour red corrected")).to_be_visible()
    button(page, "Undo corrections").click()
    expect(page.get_by_role("row", name="Colour grey from the catalogue")).to_be_visible()

    visit(page, f"{shop.url}/?collection={client.collection}#/product?id=COAT-1", "Single-breasted wool coat")
    expect(names_in(page, "Similar products").first).not_to_have_text("Single-breasted wool coat")
    page.get_by_text("See what was found").click()
    arrive(page, "Photo")
    expect(page.locator(".stage")).to_be_visible()
    page.get_by_label("Category").select_option("jacket")
    button(page, "Save").click()
    expect(page.get_by_text("Saved for this photo and its product")).to_be_visible()
    assert client.product("COAT-1").category == "jacket"


def test_photo_links_the_picture_to_its_graph_and_corrects_a_label(shop, client, page, tmp_path):
    image = fill(client, tmp_path, shop=False)["coat-over-dress"]
    visit(page, f"{shop.url}/?collection={client.collection}#/photo?id={image}")
    for marks, count in [(".stage .mask", 4), (".stage .part", 2), (".landmark", 2), (".relation", 3)]:
        expect(page.locator(marks)).to_have_count(count)
    page.locator(".stage [data-region=pocket]").hover()
    expect(page.locator(".scene .lit")).to_have_text("pocket")

    button(page, "coat").press("Enter")
    expect(page.locator(".stage .mask.lit")).to_have_attribute("data-region", "coat")
    page.get_by_label("Category").select_option("jacket")
    page.get_by_label("Add an attribute").fill("checked")
    page.keyboard.press("Enter")
    expect(button(page, "jacket edited")).to_be_focused()
    jacket = client.scene(image).garments[0]
    assert (jacket.category, [attribute.name for attribute in jacket.attributes]) == ("jacket", ["check"])

    shutil.rmtree(tmp_path / "photos")  # nothing below needs the file
    button(page, "dress").click()
    page.get_by_label("Colour").select_option("green")
    button(page, "Save").click()
    expect(page.locator(".swatch[title=green]")).to_have_css("background-color", "rgb(75, 139, 87)")
    button(page, "dress").click()
    button(page, "Add dress to the outfit").click()
    button(page, "It is not there").click()
    expect(button(page, "Bring back dress")).to_be_visible()
    go(page, "Outfit")
    expect(page.get_by_text("Start a look")).to_be_visible()
    go(page, "Photo")
    button(page, "Bring back dress").click()
    expect(page.locator(".swatch[title=green]")).to_be_visible()
    button(page, "dress").click()
    button(page, "Undo corrections").click()
    expect(page.locator(".swatch[title=red]")).to_be_visible()


def test_search_shows_what_it_understood_and_what_matched(shop, page):
    visit(page, f"{shop.url}/#/search")
    page.get_by_role("searchbox").fill("black coat over a floral dress")
    page.keyboard.press("Enter")
    expect(page.locator(".understood q")).to_have_text("black coat over floral dress")
    best = page.locator(".card").first
    expect(best.locator("rect")).to_have_count(2)
    expect(best.locator(".matches")).to_contain_text("coat over dress")
    page.locator("input[type=file]").set_input_files(EXAMPLES / "photos" / "brown-bag.jpg")
    expect(page.locator(".understood q")).to_contain_text("brown bag")
    page.get_by_label("Max price").fill("150")
    page.keyboard.press("Enter")
    page.reload()
    expect(best).to_contain_text("Top-handle leather bag")
    expect(page.get_by_label("Max price")).to_have_value("150")
    page.go_back()
    expect(page.locator(".understood q")).to_have_text("black coat over floral dress")
    visit(page, f"{shop.url}/#/search?max_price=20")
    expect(page.locator(".card .name")).to_have_count(2)


def test_outfit_shows_the_score_the_graph_and_suggestions(shop, page):
    visit(page, f"{shop.url}/#/outfit")
    for name in ("Breton striped T-shirt", "Slim jeans"):
        button(page.get_by_label("Items to add"), f"Add {name}").click()
    page.get_by_label("Describe an item").fill("black leather jacket")
    page.keyboard.press("Enter")
    page.get_by_text("Hypergraph").click()
    expect(page.locator(".model-graph .key")).to_have_count(2)
    expect(page.locator(".model-graph .mediator")).to_have_count(1)
    items = ["TOP-1", "PANTS-1", {"text": "black leather jacket"}]
    (scored,) = shop.client.compat({"items": items}, model="hypergraph", explain=True)
    expect(page.locator("output")).to_have_text(f"{scored.score:.0%}")
    expect(page.locator(".card.marked .name")).to_have_text(
        scored.explanation.items[scored.explanation.weakest].title
    )
    expect(page.locator("[aria-busy]")).to_have_count(0)
    button(page.get_by_label("Suggestions"), "Add").first.click()
    page.reload()
    expect(names_in(page, "The outfit")).to_have_count(4)
    expect(page.get_by_role("radio", name="Hypergraph")).to_be_checked()


def test_collected_items_outlast_a_second_tab_a_photos_outfit_and_a_swap(shop, page):
    other = page.context.new_page()
    for tab in (page, other):
        visit(tab, f"{shop.url}/#/browse?kind=product")
    button(page, "Add Slim jeans").click()
    button(other, "Add Pleated midi skirt").click()
    collected = ["Slim jeans", "Pleated midi skirt"]
    visit(page, f"{shop.url}/#/photo?id={shop.ids['coat-over-dress']}")
    page.get_by_text("Score this outfit").click()
    arrive(page, "Outfit")
    expect(names_in(page, "The outfit")).to_have_text(["coat", "dress", "shoe"])
    page.get_by_text("Back to your own").click()
    expect(names_in(page, "The outfit")).to_have_text(collected)
    clashing = page.get_by_label("Clashing items")
    expect(clashing.locator("img")).to_have_count(1)  # the skirt has no photo
    expect(clashing).to_contain_text("Slim jeans")
    button(page, "Swap it for").click()
    expect(clashing).to_have_count(0)
    button(page, "Undo").click()
    expect(names_in(page, "The outfit")).to_have_text(collected)


def test_a_look_is_saved_opened_and_deleted(shop, client, page, tmp_path):
    fill(client, tmp_path, shop=False)
    visit(page, f"{shop.url}/?collection={client.collection}#/looks")
    first = page.locator(".look").first
    button(first, "Save").click()
    expect(button(first, "Saved")).to_be_disabled()
    names = first.locator(".name").all_text_contents()
    first.get_by_text("Open").click()
    arrive(page, "Outfit")
    expect(names_in(page, "The outfit")).to_have_text(names)
    page.get_by_placeholder("Name this outfit").fill("Monday")
    page.keyboard.press("Enter")
    expect(page.get_by_text("It is on the Looks page")).to_be_visible()
    go(page, "Looks")
    page.get_by_role("radiogroup").get_by_text("Saved").click()
    button(page.locator(".look", has_text="Unnamed"), "Delete").click()
    expect(page.locator(".look h2")).to_have_text(["Monday"])


def test_an_audit_is_worked_through_and_a_suggestion_turned_down(shop, client, page, tmp_path):
    rows = [("jeans", "hat", "blue-jeans"), ("tee", "top", "white-t-shirt"), ("bag", "bag", "brown-bag")]
    lines = (f"{id},{id},{category},{EXAMPLES}/photos/{photo}.jpg" for id, category, photo in rows)
    (tmp_path / "feed.csv").write_text("\n".join(["id,title,category,image", *lines]))
    client.ingest(tmp_path / "feed.csv")
    visit(page, f"{shop.url}/?collection={client.collection}#/audit")
    expect(page.locator(".finding")).to_contain_text("Listed as hat, but the photo shows pants")
    button(page, "Change to pants").click()
    expect(page.get_by_text("Saved as pants")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Nothing to check")).to_be_visible()

    visit(page, f"{shop.url}/?collection={client.collection}#/outfit?item=product:tee")
    button(page, "Never suggest bag").click()
    expect(button(page, "Like bag")).to_have_count(0)
    button(page, "Bring back the last").click()
    button(page, "Like bag").click()
    expect(button(page, "Like bag")).to_have_attribute("aria-pressed", "true")
    assert [(one.item, one.liked) for one in client.ratings()] == [("bag", True)]


def test_cypher_shows_rows_or_photos_and_refuses_to_write(shop, client, page, tmp_path):
    fill(client, tmp_path, shop=False)  # another collection
    visit(page, f"{shop.url}/#/cypher")
    button(page, "with-part").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("radiogroup").get_by_text("Photos").click()
    expect(page.locator(".card .name")).to_have_text("coat")
    page.get_by_label("Allow all collections").check()
    page.get_by_label("Cypher").fill(f"RETURN '{MARKUP}' AS title, $number + 1 AS sum")
    page.get_by_label("number").fill("41")
    page.keyboard.press("Control+Enter")
    expect(page.locator("td")).to_have_text([MARKUP, "42"])
    page.reload()
    expect(page.locator("td")).to_have_text([MARKUP, "42"])
    button(page, re.compile("^garments")).click()
    page.get_by_label("category").fill("top")
    page.get_by_label("limit").fill("2")
    button(page, "Run").click()
    expect(page.get_by_text("The first 2 rows")).to_be_visible()
    button(page, "Show more").click()
    expect(page.get_by_role("heading", name="3 rows", exact=True)).to_be_visible()
    page.get_by_label("Cypher").fill("CREATE (:Written {collection: $collection})")
    button(page, "Run").click()
    expect(page.get_by_role("alert")).to_have_text("this query would change the database")


def test_every_page_fits_a_phone_and_follows_its_dark_mode(shop, page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    visit(page, f"{shop.url}/#/photo?id={shop.ids['coat-over-dress']}")
    page.locator(".stage [data-region=boot]").click()
    expect(button(page, "Save")).to_be_in_viewport()
    page.get_by_text("Score this outfit").click()
    arrive(page, "Outfit")
    expect(page.locator("output")).to_be_visible()
    for name in ("Browse", "Photo", "Search", "Outfit", "Looks", "Audit", "Cypher"):
        go(page, name)
        expect(page.locator("[aria-busy]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, name
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 20, 19)")
    button(page, "light and dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(250, 248, 244)")


def test_a_server_with_a_token_asks_for_it_and_documents_its_api(shop, page):
    with serving(shop.client, token=TOKEN) as http:
        page.goto(str(http.base_url))
        page.get_by_label("token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_text("That is not the token")).to_be_visible()
        page.get_by_label("token").fill(TOKEN)
        page.keyboard.press("Enter")
        page.wait_for_function("() => document.querySelector('.card img')?.naturalWidth > 0")
        page.get_by_role("link", name="API").click()
        expect(page.get_by_text("/api/complete", exact=True)).to_be_visible()
