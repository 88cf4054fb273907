// Ticking, and the inbox's keys. A card is saved in the background, and the server's reply takes its place.
const cards = () => [...document.querySelectorAll(".sa-card")];
const isOpen = (card) => !card.matches(".sa-decided");
const current = () => document.querySelector(".sa-card[aria-current]");
const unsaved = () => document.querySelectorAll(".sa-card[data-unsaved]");
const decided = [];

// One step at a time, so that a quick run of keys acts on the cards in order.
let steps = Promise.resolve();
const inTurn = (step) => (steps = steps.then(step).catch(reportError));

function select(card, { show = true } = {}) {
  if (!card) return;
  const left = current();
  left?.removeAttribute("aria-current");
  card.setAttribute("aria-current", "true");
  if (left && left !== card) inTurn(() => saveEdits(document.getElementById(left.id)));
  if (!show) return;
  card.focus({ preventScroll: true });
  card.scrollIntoView({ block: "nearest" });
}

function neighbour(direction) {
  const all = direction > 0 ? cards() : cards().reverse();
  return all.slice(all.indexOf(current()) + 1).find(isOpen);
}

function showMarks(card) {
  const mark = card.querySelector("mark");
  if (mark) mark.parentElement.scrollTop = mark.offsetTop - 48;
}

async function send(card, status = "") {
  const form = card.querySelector("[data-card]");
  const body = new URLSearchParams(new FormData(form));
  body.set("status", status);
  card.inert = true;
  const reply = await fetch(form.action, { method: "POST", body }).catch(() => null);
  const html = reply?.ok ? await reply.text().catch(() => "") : "";
  const fresh = new DOMParser().parseFromString(html, "text/html").getElementById(card.id);
  card.inert = false;
  if (!fresh) {
    card.querySelector("[data-problem]").textContent = "Not saved. Check that you are connected and logged in, then try again.";
    return false;
  }
  const box = fresh.querySelector("[form=ticked]");
  if (box) box.checked = card.querySelector("[form=ticked]")?.checked;
  const wasCurrent = card === current();
  card.replaceWith(fresh);
  showMarks(fresh);
  if (wasCurrent) select(fresh);
  const open = cards().filter(isOpen).length;
  document.querySelector("[data-progress]").textContent = `${cards().length - open} of ${cards().length} decided`;
  return !fresh.matches("[data-unsaved]");
}

const saveEdits = (card) => !card?.matches("[data-unsaved]") || send(card);

async function decide(card, status) {
  if (!card || (status && isOpen(card) === (status === "pending")) || !(await send(card, status))) return;
  if (status === "pending") select(document.getElementById(card.id));
  else if (status) {
    decided.push(card.id);
    if (current().id === card.id) select(neighbour(1) ?? neighbour(-1));
  }
}

function take(suggestion) {
  if (!suggestion) return;
  const card = suggestion.closest(".sa-card");
  const box = card.querySelector("[name=expected_facts]");
  box.value = `${box.value.trim()}\n${suggestion.dataset.fact}`.trim();
  card.toggleAttribute("data-unsaved", true);
  return send(card);
}

function edit(name) {
  const box = current().querySelector(`textarea[name=${name}]`);
  box.focus();
  box.setSelectionRange(box.value.length, box.value.length);
}

const KEYS = {
  j: () => select(neighbour(1)),
  k: () => select(neighbour(-1)),
  t: () => decide(current(), "trial"),
  r: () => decide(current(), "retired"),
  u: () => decide(document.getElementById(decided.pop()), "pending"),
  x: () => current().querySelector("[form=ticked]")?.click(),
  e: () => edit("expected_facts"),
  q: () => edit("query"),
};
for (const key of "12345") KEYS[key] = () => take(current().querySelector(`[data-key="${key}"]`));

document.querySelector("[data-tick-all]")?.addEventListener("change", ({ target }) => {
  for (const box of document.querySelectorAll("[form=ticked]")) box.checked = target.checked;
});

cards().forEach(showMarks);
if (document.querySelector("[data-progress]")) {
  select(cards()[0], { show: false });

  document.addEventListener("keydown", (event) => {
    const isModified = event.ctrlKey || event.metaKey || event.altKey;
    let step;
    if (event.target.matches(".sa-card textarea")) {
      if (event.key === "Escape") step = () => (current().focus(), saveEdits(current()));
      if (event.key === "Enter" && isModified) step = KEYS.t;
    } else if (!isModified && !event.target.closest("input:not([type=checkbox]), textarea, select")) {
      // A key that is held down may move, but not decide.
      if (!event.repeat || "jk".includes(event.key)) step = KEYS[event.key];
    }
    if (!step) return;
    event.preventDefault();
    inTurn(step);
  });
  document.addEventListener("focusin", ({ target }) => select(target.closest(".sa-card"), { show: false }));
  document.addEventListener("input", ({ target }) => {
    if (target.matches("textarea")) target.closest(".sa-card")?.toggleAttribute("data-unsaved", true);
  });
  document.addEventListener("click", ({ target }) => {
    const suggestion = target.closest("[data-fact]");
    if (suggestion) inTurn(() => take(suggestion));
  });
  document.addEventListener("submit", (event) => {
    const { target: form, submitter } = event;
    if (form.matches("[data-card]")) {
      event.preventDefault();
      const { id } = form.closest(".sa-card");
      inTurn(() => decide(document.getElementById(id), submitter.value));
    } else if (form.id === "ticked" && unsaved().length) {
      // The ticked cards move with what has been typed into them.
      event.preventDefault();
      inTurn(async () => {
        for (const card of unsaved()) if (!(await send(card))) return select(document.getElementById(card.id));
        setTimeout(() => form.requestSubmit(submitter));
      });
    }
  });
  addEventListener("beforeunload", (event) => unsaved().length && event.preventDefault());
}
