// What Streamlit cannot do from Python. It shows a widget's key as a class of the element around it.
if (!window.tcoSaved) {
  window.tcoSaved = new Set();
  const keyOf = (element) => element.closest('[class*="st-key-"]')?.className.match(/st-key-(\S+)/)[1] ?? "";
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

  // The server may replace a box at any moment, and Streamlit then forgets an entry that is still on its way.
  // So the latest entries also go, by their boxes' keys, in a hidden box that is never replaced.
  const entries = new Map();
  const enter = (held) => {
    if (!held.isEdited) return;
    entries.delete(held.key);
    entries.set(held.key, held.box.value);
    Object.assign(held, { key: keyOf(held.box), isEdited: false });
    const carrier = document.querySelector(".st-key-entries input");
    const text = JSON.stringify(Object.fromEntries([...entries].slice(-20)));
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(carrier, text); // Past React's own.
    carrier.dispatchEvent(new Event("input", { bubbles: true }));
    carrier.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
  };

  // The box that the user is in, and the key of the one in which its text was begun.
  let held = null;
  const hold = (box) => {
    const isBox = box.matches(".stTextInput input, .stTextArea textarea");
    if (box !== held?.box) held = isBox ? { box, key: keyOf(box), isEdited: false } : null;
    return held;
  };
  hold(document.activeElement);
  on("focusin", ({ target }) => hold(target));
  on("input", ({ target, isTrusted }) => {
    if (isTrusted && hold(target)) Object.assign(held, { isEdited: true, before: null });
  });
  on("keydown", ({ target, key, ctrlKey, metaKey, isComposing }) => {
    if (key === "Enter" && target === held?.box && !isComposing && (target.matches("input") || ctrlKey || metaKey)) {
      enter(held);
    }
  });
  on("focusout", ({ target, relatedTarget }) => {
    const left = held;
    // Chromium also sends this just before it removes a box, which the user has not left.
    queueMicrotask(() => {
      if (target !== left?.box || !(target.isConnected || relatedTarget)) return;
      enter(left);
      if (held === left) held = null;
    });
  });

  // Its successor, whose key differs only in its last part, takes over the focus, what was typed and the caret.
  const handOver = async () => {
    const { box: before, key, isEdited } = held;
    const box = document.querySelector(`[class*="st-key-${key.replace(/\d+$/, "")}"] :is(input, textarea)`);
    if (!box) return;
    held = { box, key: isEdited ? key : keyOf(box), isEdited };
    box.focus({ preventScroll: true });
    await null; // A box is born empty. The focus makes React order its text now, and not later, over what was typed.
    box.select();
    if (isEdited) document.execCommand("insertText", false, before.value);
    held.before = before;
    placeCaret();
  };
  // Once the successor has its text. A number that is new to the user is selected, so that typing replaces it.
  const placeCaret = () => {
    const { box, before } = held;
    if (!before || !box.value) return;
    if (box.value !== before.value && box.matches("input")) box.select();
    else box.setSelectionRange(before.selectionStart, before.selectionEnd, before.selectionDirection);
    held.before = null;
  };

  new MutationObserver(() => {
    save();
    if (held) (held.box.isConnected ? placeCaret : handOver)();
  }).observe(document.body, { childList: true, subtree: true, attributeFilter: ["value"] });
}
