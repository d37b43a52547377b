"""What a person does on the review page, in a browser."""

from playwright.sync_api import expect


def settled(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def keys(page, *presses):
    """Without waiting in between, as a quick typist does. A list is text to type."""
    for press in presses:
        page.keyboard.type(press[0]) if isinstance(press, list) else page.keyboard.press(press)
    settled(page)


def show(page, name):
    page.locator("nav").get_by_role("button", name=name).click()
    settled(page)


def pick(page, text, nth=0):
    page.locator("tbody").get_by_text(text, exact=True).nth(nth).click()
    settled(page)


def click(page, command):
    page.locator(f"[data-do={command}]").click()
    settled(page)


def select_words(page, words):
    """Selects the last place in the shown passage that has these words."""
    page.evaluate(
        """(words) => {
            const nodes = [...document.querySelector("#passage").childNodes].map((node) => node.firstChild ?? node);
            const node = nodes.findLast(({ data }) => data.includes(words)), at = node.data.lastIndexOf(words);
            getSelection().setBaseAndExtent(node, at, node, at + words.length);
        }""",
        words,
    )
    expect(page.locator("#words")).to_have_text(words)
