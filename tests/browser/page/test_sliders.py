"""`fill` on a slider."""

import pytest

from deskhand.core.errors import Code
from tests.support.pages import fails, fill, read

pytestmark = pytest.mark.integration

# It saves when it is let go, as most do. Its 1,000 steps are finer than its 200 pixels.
ARIA = """<h1>Card</h1><div id=track style="position:relative;margin:40px;%s">
    <div id=grip role=slider tabindex=0 aria-label=Limit aria-valuemin=0 aria-valuemax=1000 aria-valuenow=0 %s
      style="position:absolute;width:12px;height:12px;background:red"></div></div>
    <script>
    const saved = [], upright = grip.ariaOrientation === "vertical", rtl = grip.dir === "rtl";
    let held = false, step = 1, mouse = true;
    const set = (value) => {
      grip.ariaValueNow = value = Math.max(0, Math.min(1000, Math.round(value / step) * step));
      grip.style[upright ? "bottom" : rtl ? "right" : "left"] = `${value / 5 - 6}px`;
    };
    set(500);
    grip.onmousedown = () => (held = true);
    onmousemove = ({ x, y }) => {
      const box = track.getBoundingClientRect();
      if (held && mouse) set(5 * (upright ? box.bottom - y : rtl ? box.right - x : x - box.left));
    };
    onmouseup = () => { held = false; saved.push(grip.ariaValueNow); };
    grip.onkeydown = ({ key }) => set(+grip.ariaValueNow + (/Up|Right/.test(key) !== rtl ? step : -step));
    </script>"""
LEVEL = ARIA % ("width:200px;height:12px", "")


@pytest.mark.parametrize(
    "html",
    [
        LEVEL,
        ARIA % ("width:200px;height:12px", "dir=rtl"),
        ARIA % ("width:12px;height:200px", "aria-orientation=vertical"),
        f"{LEVEL}<script>mouse = false</script>",
    ],
    ids=["level", "right to left", "upright", "keys only"],
)
async def test_slider_goes_to_the_exact_value_and_is_let_go_once(show, html):
    driver = await show(html)
    wanted = "493" if "mouse = false" in html else "873"
    await driver.act(fill("Limit", wanted))
    assert await driver.act(read("Limit")) == wanted
    assert await driver.page.evaluate("saved") == [wanted]


async def test_value_that_a_slider_does_not_have_is_never_saved(show):
    driver = await show(f"""{LEVEL}<script>step = 50</script>
        <label>Share <input type=range step=5 value=10 onchange="saved.push(this.value)"></label>""")
    for name, text in (("Share", "150"), ("Share", "12"), ("Share", "a lot"), ("Limit", "-1")):
        with fails(Code.BAD_VALUE, "takes a number from 0 to 100"):
            await driver.act(fill(name, text))
    with fails(Code.ACTION_FAILED, "is at 500, and did not go to 720"):
        await driver.act(fill("Limit", "720"))
    await driver.act(fill("Share", "35"))
    assert await driver.page.evaluate("saved") == ["500", "35"]
