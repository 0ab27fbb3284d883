"""A dump's page, in headless Chromium."""

import gc
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

import oarlock as paddle
from oarlock import nn
from support.debugging import HOSTILE, Dump, Model, batch, line_of
from support.graphs import leaf


class Page:
    def __init__(self, driver, path):
        self.driver = driver
        driver.get(path.as_uri())
        assert driver.title == "Backward graph"

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.all(selector)[0].get_attribute("textContent")

    def ops(self, selector=""):
        script = "return [...document.querySelectorAll(arguments[0])].map(x => x.textContent)"
        return self.driver.execute_script(script, f".node{selector} text:first-of-type")

    def node(self, op):
        return self.all(".node")[self.ops().index(op)]

    def fill(self, op):
        return self.node(op).find_element(By.CSS_SELECTOR, "[fill]").get_attribute("fill")

    def search(self, *keys):
        (field,) = self.all("#search")
        field.send_keys(Keys.CONTROL, "a")
        field.send_keys(Keys.BACKSPACE, *keys)


@pytest.fixture(scope="module")
def browser():
    assert shutil.which("chromedriver"), "run: sudo apt-get install chromium chromium-driver"
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for argument in (
        *("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1400,900"),
        *("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"),
    ):
        options.add_argument(argument)
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "localhost,127.0.0.1")
        driver = webdriver.Chrome(options, service)
    yield driver
    driver.quit()


@pytest.fixture
def show(browser, tmp_path, set_flags):
    gc.collect()
    set_flags(call_stack_level=3)
    yield lambda: Page(browser, Dump(tmp_path).page)
    assert browser.get_log("browser") == []  # No script failed, and nothing else was asked for.


def faulty_model():
    def fault(x):
        still = x.cos() * 0
        return paddle.sqrt(x - x.detach()) + still  # fault

    model = type("Faulty", (Model,), {})(fault)
    model.spare = nn.Linear(2, 2)
    return model


def test_the_page_opens_at_the_fault_and_a_click_shows_another_node(show, tmp_path):
    model = faulty_model()
    model(batch()).backward(dump_backward_graph_path=tmp_path)
    page = show()
    location = f"{__file__}:{line_of('fault')}"
    assert f"first NaN or Inf came from sqrt at {location}" in page.text("#findings")
    assert page.ops(".selected") == ["sqrt"] and page.node("sqrt").is_displayed()
    details = page.text("#details")
    assert "paddle.sqrt(x - x.detach())" in details and location in details
    assert ".encoder.layers.2.attn" in details and "Inf" in details

    page.node("cos").click()
    assert page.ops(".selected") == ["cos"]
    assert "still = x.cos() * 0" in page.text("#details") and "6 of 6 are zero" in page.text(
        "#details"
    )

    legend = {x.text: x.value_of_css_property("background-color") for x in page.all("#legend span")}
    for op, meaning in [
        ("sqrt", "makes NaN or Inf"),
        ("subtract", "gets NaN or Inf"),
        ("cos", "zero gradient"),
    ]:
        red, green, blue = bytes.fromhex(page.fill(op)[1:])
        assert legend[meaning] == f"rgba({red}, {green}, {blue}, 1)"
    assert page.fill("sum") == "white"


def test_search_and_the_list_of_parameters(show, tmp_path):
    model = faulty_model()
    model(batch()).backward(dump_backward_graph_path=tmp_path)
    page = show()
    absent = [x.text.partition(".")[2] for x in page.all("#parameters .health1 b")]
    assert absent[:2] == ["spare.weight", "spare.bias"]
    page.all("#parameters button")[0].click()
    assert page.ops(".selected") == ["weight"] and "layers.0.attn.fc" in page.text("#details")

    page.search("FAULTY.HEAD")
    assert sorted(page.ops(".match")) == ["bias", "linear", "weight"]
    assert page.node("sqrt").value_of_css_property("opacity") == "0.2"
    assert [x.text for x in page.all("#parameters .entry b")] == ["Faulty.head.weight"]
    page.search("still =", Keys.ENTER)
    assert page.ops(".selected") == ["multiply"] and "Matching nodes: 2" in page.text("#matches")
    page.search()
    assert page.node("sqrt").value_of_css_property("opacity") == "1"

    widths = []
    for button in ("#in", "#fit"):
        page.all(button)[0].click()
        widths.append(page.all("svg")[0].rect["width"])
    assert widths[1] < widths[0] and page.all("svg")[0].rect["height"] < 900


def test_names_and_errors_stay_text(show, tmp_path):
    def refuse(gradient):
        raise KeyError("<img src=x onerror=alert(1)><!--<script>")

    model = nn.Sequential((HOSTILE, nn.Linear(2, 2)))
    y = model(batch())
    y.register_hook(refuse)
    with pytest.raises(KeyError):
        y.backward(dump_backward_graph_path=tmp_path)
    page = show()
    assert len(page.all("script")) == 2 and page.all("img") == []
    assert "<img src=x onerror=alert(1)><!--<script>" in page.text("#findings")
    assert HOSTILE in page.text("#details") and HOSTILE + ".weight" in page.text("#parameters")
    assert "&lt;{{data}}中文😀" in page.text("svg") and 'a"b\\N' in page.text("svg")
    assert page.fill("linear") == "#ff8080"


def test_without_graphviz_the_page_says_so_and_still_works(show, tmp_path, monkeypatch):
    model = faulty_model()
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        model(batch()).backward(dump_backward_graph_path=tmp_path)
    page = show()
    assert page.all("svg") == [] and "apt-get install graphviz" in page.text("#picture")
    page.search("cos (0x", Keys.ENTER)
    assert "still = x.cos() * 0" in page.text("#details")


def test_a_dot_that_fails_is_quoted(show, tmp_path, monkeypatch):
    (tmp_path / "dot").write_text("#!/bin/sh\necho '<b>no layout</b>' >&2\nexit 1\n")
    (tmp_path / "dot").chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        leaf([1.0]).exp().backward(dump_backward_graph_path=tmp_path)
    assert "dot failed: <b>no layout</b>" in show().text("#picture")


def test_a_graph_of_100000_nodes_is_summarised(show, tmp_path):
    y = leaf([0.5])
    for step in range(50_000):
        y = y.sin() + 0.5
        if step == 20_000:
            y = (y - y.detach()).sqrt() + 1  # needle
    y.backward(dump_backward_graph_path=tmp_path)
    page = show()
    assert next(tmp_path.glob("*_backward_graph.dot")).read_text().count(" [id=") == 100_004
    assert "100004 nodes. Summarised" in page.text("#about")
    assert {"sin x 50000", "add x 50000", "sqrt"} < set(page.ops()) and len(page.ops()) < 10
    assert f":{line_of('needle')}" in page.text("#details")
    page.node("sin x 50000").click()
    assert "With NaN or Inf20001" in page.text("#details")


def test_hundreds_of_layers_are_summarised(show, tmp_path):
    model = nn.Sequential(*(nn.Linear(1, 1) for _ in range(500)))
    (model(paddle.ones([1, 1])) * 0).backward(dump_backward_graph_path=tmp_path)
    page = show()
    assert {"linear x 500", "leaf x 1000"} < set(page.ops())
    assert "And 800 more" in page.text("#parameters")
    page.search("499.bias")
    assert len(page.all("#parameters .entry")) == 1
