"""An image on which to click a point or drag a box."""

import base64
import io
from collections.abc import Callable

import streamlit as st
from PIL import Image

from featureuse._base.arrays import Pixels

Box = tuple[float, float, float, float]  # left, top, right, bottom, as shares of the image

HTML = '<div id="frame"><img draggable="false"><div id="box"></div><div id="mark"></div></div>'
CSS = """
#frame { position: relative; display: inline-block; cursor: crosshair; touch-action: none; line-height: 0; }
img { max-width: 100%; border-radius: 0.5rem; user-select: none; }
#box { position: absolute; display: none; outline: 2px solid white; border: 1px solid black; box-sizing: border-box; }
#mark { position: absolute; padding: 6px; margin: -8px; border: 2px solid white; border-radius: 50%;
  outline: 1px solid black; }
"""
SCRIPT = """
export default function ({ data, parentElement, setTriggerValue }) {
  const [frame, image, box, mark] = ["#frame", "img", "#box", "#mark"].map((name) => parentElement.querySelector(name));
  image.src = data.source;
  image.alt = data.alt;
  let start = null;
  const place = (event) => {
    const { left, top, width, height } = image.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height].map((v) => Math.min(Math.max(v, 0), 1));
  };
  const span = (event) => [Math.min, Math.max].flatMap((end) => place(event).map((v, i) => end(v, start[i])));
  frame.onpointerdown = (event) => {
    start = place(event);
    frame.setPointerCapture(event.pointerId);
  };
  frame.onpointermove = (event) => {
    if (!start) return;
    const [left, top, right, bottom] = span(event).map((v) => 100 * v);
    box.style.cssText = `display: block; inset: ${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
  };
  frame.onpointerup = (event) => {
    if (start) setTriggerValue("box", span(event));
    start = null;
    box.style.display = "none";
  };
  if (data.mark) mark.style.cssText = `display: block; left: ${100 * data.mark[0]}%; top: ${100 * data.mark[1]}%`;
  else mark.style.display = "none";
}
"""


def point_at(pixels: Pixels, key: str, alt: str, on_release: Callable[[Box], None], mark: Box | None = None) -> None:
    """A click is a box without width. `on_release` runs before the page is drawn again, so it may set widgets."""
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "JPEG", quality=92)

    def released() -> None:
        if box := st.session_state[key].get("box"):
            on_release(tuple(box))

    component = st.components.v2.component("pointer", html=HTML, css=CSS, js=SCRIPT)
    source = f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
    component(key=key, data={"source": source, "alt": alt, "mark": mark}, on_box_change=released)


def scroll_here(key: str, when: object) -> None:
    """Brings this place into view each time that `when` changes."""
    script = """
    export default function ({ data, parentElement }) {
      if (data) (parentElement.host || parentElement).scrollIntoView({ block: "center" });
    }"""
    changed, st.session_state[f"{key} at"] = st.session_state.get(f"{key} at", when) != when, when
    st.components.v2.component("scroller", js=script)(key=key, data=str(when) if changed else "")
