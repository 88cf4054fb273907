// Keys for sorting results, selected words as a fact's wording, and "tick all".
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input:not([type=checkbox]), textarea, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const control = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!control) return;
  event.preventDefault();
  // A key that is held down must not give a verdict on the next answer too.
  if (event.repeat && control.matches("button")) return;
  control.matches("input") ? control.focus() : control.click();
});

let words = document.querySelector("[data-words]");
document.addEventListener("focusin", (event) => {
  if (event.target.matches("[data-words]")) words = event.target;
});
document.addEventListener("mouseup", () => {
  const selection = getSelection();
  const answer = document.querySelector("[data-answer]");
  const text = selection.toString().trim();
  if (words && text && answer?.contains(selection.anchorNode)) words.value = text.replace(/\s+/g, " ");
});

document.querySelector("[data-tick-all]")?.addEventListener("change", ({ target }) => {
  for (const box of target.form.querySelectorAll("[name=result]")) box.checked = target.checked;
});
