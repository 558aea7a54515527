// What Streamlit cannot do from Python. It shows a widget's key as a class of the element around it.
if (!window.tcoSaved) {
  window.tcoSaved = new Set();
  const keyOf = (element) => element.closest('[class*="st-key-"]')?.className.match(/st-key-\S+/)[0] ?? "";
  const on = (kind, listener) => document.addEventListener(kind, listener, true);

  // A double click is one click: its second half may land on the button of whatever was drawn after the first.
  on("click", (event) => {
    if (event.detail > 1 && event.target.closest('[data-testid="stMain"] .stButton')) event.stopPropagation();
  });

  // A page that is opened in a new tab is of the same plan.
  on("pointerdown", (event) => {
    const link = event.target.closest('a[data-testid^="stTopNav"]');
    if (link) link.search = location.search;
  });

  // A file is made only after the server has every edit before the click. Its hidden button is then pressed, once.
  const save = () => {
    for (const button of document.querySelectorAll('[class*="st-key-save-"] button:enabled')) {
      if (!window.tcoSaved.has(keyOf(button))) {
        window.tcoSaved.add(keyOf(button));
        button.click();
      }
    }
  };

  // A box may be replaced while it is typed in. Its successor, whose key differs only in its last part, takes over.
  let typing = null;
  on("input", ({ target }) => {
    typing = target.matches(".stTextInput input") ? { box: target, family: keyOf(target).replace(/\d+$/, "") } : null;
  });
  on("keydown", ({ key }) => { if (key === "Enter" || key === "Tab") typing = null; });
  on("pointerdown", ({ target }) => { if (target !== typing?.box) typing = null; });
  const handOver = () => {
    const successor = typing && !typing.box.isConnected && document.querySelector(`[class*="${typing.family}"] input`);
    if (successor) {
      successor.focus();
      successor.select();
      document.execCommand("insertText", false, typing.box.value);
    }
  };

  new MutationObserver(() => { save(); handOver(); }).observe(document.body, { childList: true, subtree: true });
}
