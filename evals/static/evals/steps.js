// Adds, moves and removes the steps of a scenario. They are sent in the order in which they stand.
for (const editor of document.querySelectorAll(".pl-steps")) {
  const list = editor.querySelector("ol");
  const empty = list.lastElementChild.cloneNode(true);
  if (list.children.length > 1) list.lastElementChild.remove();
  editor.addEventListener("click", ({ target }) => {
    const step = target.closest("li");
    if (target.dataset.step === "add") list.appendChild(empty.cloneNode(true)).querySelector("textarea").focus();
    if (target.dataset.step === "remove") step.remove();
    if (target.dataset.step === "up" && step.previousElementSibling) step.after(step.previousElementSibling);
  });
}
