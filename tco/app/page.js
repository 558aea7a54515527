if (!window.tcoSaved) {
  window.tcoSaved = new Set();

  // A double click is one click: its second half may land on the button of whatever was drawn after the first.
  document.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest('[data-testid="stMain"] .stButton')) event.stopPropagation();
  }, true);

  // A file is made only after the server has every edit before the click. Its hidden button is then pressed, once.
  new MutationObserver(() => {
    for (const button of document.querySelectorAll('[class*="st-key-save-"] button')) {
      const key = button.closest('[class*="st-key-save-"]').className.match(/st-key-save-\S+/)[0];
      if (!button.disabled && !window.tcoSaved.has(key)) {
        window.tcoSaved.add(key);
        button.click();
      }
    }
  }).observe(document.body, { childList: true, subtree: true });
}
