"""The pages in Firefox. Playwright drives only its own build of it, so this speaks WebDriver BiDi."""

import itertools
import json
import re
import shutil
import subprocess

import pytest
from serving import fill, serving
from websockets.sync.client import connect

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.models,
    pytest.mark.skipif(not FIREFOX, reason="Firefox is not on the PATH"),
]
TEXT_WHEN_LOADED = """(async () => {
  do await new Promise((resolve) => setTimeout(resolve, 200));
  while (document.querySelector("[aria-busy]") || !document.querySelector("main > :not(noscript)"));
  return document.querySelector("main .problem")?.textContent ?? document.querySelector("main").textContent;
})()"""


class Tab:
    def __init__(self, socket):
        self.socket, self.ids = socket, itertools.count()
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": next(self.ids), "method": method, "params": params}))
        answer = json.loads(self.socket.recv(timeout=120))
        assert answer["type"] == "success", answer
        return answer["result"]

    def run(self, script):
        done = self.send(
            "script.evaluate", expression=script, target={"context": self.context}, awaitPromise=True
        )
        assert done["type"] == "success", done
        return done["result"].get("value")

    def open(self, url):
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")
        return self.run(TEXT_WHEN_LOADED)

    def reload(self):
        self.send("browsingContext.reload", context=self.context, wait="complete")
        return self.run(TEXT_WHEN_LOADED)


@pytest.fixture
def tab(tmp_path_factory):
    profile = tmp_path_factory.mktemp("firefox")
    command = [FIREFOX, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as firefox:
        try:
            address = next(found[0] for line in firefox.stderr if (found := re.search(r"ws://\S+", line)))
            with connect(f"{address}/session", proxy=None) as socket:
                yield Tab(socket)
        finally:
            firefox.terminate()


def test_every_page_draws_and_keeps_its_state(client, tab, tmp_path):
    ids = fill(client, tmp_path)
    with serving(client) as http:
        for page, text in {
            "browse?category=bag": "2 products",
            f"photo?id={ids['coat-over-dress']}&select=coat": "It is not there",
            "looks": "Open",
            "cypher": "Named queries",
            "outfit?item=product:TOP-1&item=product:PANTS-1": "The weakest item",
            "product?id=BAG-1": "from the catalogue",
        }.items():
            assert text in tab.open(f"{http.base_url}/#/{page}"), page
        tab.run("document.querySelector('button.primary').click()")
        assert "Top-handle leather bag" in tab.open(f"{http.base_url}/#/outfit")

        tab.open(f"{http.base_url}/#/search")
        tab.run(f"""(async () => {{
          const photo = await (await fetch("api/photos/{ids["brown-bag"]}/picture")).blob();
          const [transfer, input] = [new DataTransfer(), document.querySelector("[type=file]")];
          transfer.items.add(new File([photo], "bag.jpg"));
          Object.assign(input, {{ files: transfer.files }}).dispatchEvent(new Event("change"));
          await new Promise((resolve) => addEventListener("remembered", resolve));
        }})()""")
        assert "Top-handle leather bag" in tab.run(TEXT_WHEN_LOADED)
        assert "Top-handle leather bag" in tab.reload()
