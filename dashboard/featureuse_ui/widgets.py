"""Small pieces that every page uses."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from featureuse._base.errors import InputError, without_flags
from featureuse.data.export import csv_bytes
from featureuse.data.images import Unreadable
from featureuse.figures.export import NO_BROWSER, can_export, figure_bytes, file_name
from featureuse.figures.pictures import with_outline
from featureuse.figures.style import CONFIG


def plain(text: object) -> str:
    """Users' text, with nothing left for Markdown to act on."""
    # Links, emoji and icons are found after escapes are undone, so an invisible word joiner breaks them up.
    text = re.sub(r"([:@](?=\S)|www(?=\.))", "\\1\u2060", " ".join(str(text).splitlines()), flags=re.IGNORECASE)
    return re.sub(r"((?<![^\W_])_|_(?![^\W_])|[!#$&()*+\-.:<=>\[\\\]`{|}~])", r"\\\1", text)


def error(message: object) -> None:
    st.error(plain(without_flags(message)), icon=":material/error:")


def warning(message: object) -> None:
    st.warning(plain(without_flags(message)), icon=":material/warning:")


@contextmanager
def explained_errors() -> Iterator[None]:
    """Show a mistake in the input in place of the rest of the block."""
    try:
        yield
    except InputError as mistake:
        error(mistake)
    except OSError as failure:
        error(f"{failure}. Check the path, its permissions and the free space.")


def removal(key: str, consequences: Callable[[], str]) -> bool:
    """Says what it would affect, and returns whether the user went ahead."""
    with st.popover("Remove", type="tertiary", key=f"remove {key}"):
        st.markdown(plain(consequences()), width=380)
        return st.button("Remove it", key=f"really remove {key}", help="Undo brings it back.")


def kept(key: str) -> dict[str, Any]:
    """For a field of a form, whose draft outlives a visit to another tab or page."""
    return {"key": key, "persist_state": "session"}


def tick_box(label: str, value: bool, key: str, **kwargs: Any) -> bool:
    """It shows a saved `value`, and stays the same element when that changes, so that it keeps the focus."""
    if not st.session_state.pop(f"{key} clicked", False):
        st.session_state[key] = value
    return st.checkbox(label, key=key, on_change=st.session_state.update, args=[{f"{key} clicked": True}], **kwargs)


def choose(label: str, options: Collection[Any], current: Any, **kwargs: Any) -> Any:
    """A select box that starts at `current`, even where that is no longer among the options. A mapping gives titles."""
    if isinstance(titles := options, Mapping):
        kwargs["format_func"] = lambda option: titles.get(option, option)
    listed = [*options] if current is None or current in options else [current, *options]
    return st.selectbox(label, listed, index=listed.index(current) if current in listed else None, **kwargs)


def choose_many(label: str, options: Sequence[str], current: Sequence[str], **kwargs: Any) -> list[str]:
    return st.multiselect(label, list(dict.fromkeys([*options, *current])), default=current, **kwargs)


def save_button(label: str, content: Callable[[], bytes], file: str, **kwargs: Any) -> None:
    """The content is made only on a click."""
    st.download_button(label, content, file, on_click="ignore", icon=":material/download:", **kwargs)


def download(label: str, table: pd.DataFrame | Callable[[], pd.DataFrame], name: str, **kwargs: Any) -> None:
    save_button(
        label, lambda: csv_bytes(table() if callable(table) else table), f"{name}.csv", mime="text/csv", **kwargs
    )


def show_table(table: pd.DataFrame, name: str, shown: pd.DataFrame | None = None, **kwargs: Any) -> None:
    """A table, or its friendlier form `shown`, with a button that downloads it."""
    st.dataframe(table if shown is None else shown, hide_index=True, placeholder="", **kwargs)
    download("CSV", table, name, type="tertiary", key=f"download {name}")


def chart(figure: go.Figure, *, alt: str, key: str | None = None, **kwargs: Any) -> Any:
    event = st.plotly_chart(figure, config=CONFIG, alt=alt, key=key, **kwargs)
    figure_downloads(lambda: figure, alt, key or alt)
    return event


def figure_downloads(figure: Callable[[], go.Figure], title: str, key: str) -> None:
    state = {"disabled": not can_export(), "help": None if can_export() else NO_BROWSER, "type": "tertiary"}
    with st.container(horizontal=True, horizontal_alignment="right", gap="small"):
        for kind in ("svg", "png"):
            content = partial(lambda kind: figure_bytes(figure(), kind), kind)
            save_button(
                f":gray[:small[{kind.upper()}]]", content, f"{file_name(title)}.{kind}", key=f"{kind} of {key}", **state
            )


def places(across: int) -> Iterator[DeltaGenerator]:
    """Row after row of columns. Zip it last, so that no empty row is drawn."""
    while True:
        yield from st.columns(across)


def gallery(files: pd.DataFrame, captions: Sequence[str], *, across: int = 6, outline: bool = False) -> None:
    """`files` has the columns `image` and `mask`."""
    for image, mask, caption, column in zip(files["image"], files["mask"], captions, places(across), strict=False):
        try:
            picture = with_outline(image, mask if outline and pd.notna(mask) else None)
            column.image(picture, caption=plain(caption), width="stretch", alt=caption)
        except Unreadable as problem:
            column.caption(plain(problem))
