// For every page: its namespace, tables on a phone, a form's errors, double clicks, reloading while a worker is busy, and the names of chosen files.
(() => {
  // The next request sends this address as its referrer, so each tab stays in its own namespace.
  addEventListener("DOMContentLoaded", () => {
    const slug = document.querySelector("[data-namespace]")?.dataset.namespace;
    if (!slug) return;
    const address = new URL(location);
    address.searchParams.set("namespace", slug);
    history.replaceState(history.state, "", address);
  });

  // On a phone a table has no header, so each cell carries its column's name. Unfold calls some first cells "Select record".
  addEventListener("DOMContentLoaded", () => {
    for (const table of document.querySelectorAll(".pl-table:not(.columns), #result_list")) {
      const [heads, ...rows] = table.rows;
      if (!heads || heads.querySelector("td")) continue;
      heads.classList.add("pl-heads");
      const names = [...heads.cells].map((cell) => (cell.querySelector(".text") ?? cell).textContent.trim());
      for (const row of rows) {
        for (const cell of row.cells) {
          const name = names[cell.cellIndex];
          if (name && cell.colSpan === 1 && cell.textContent.trim()) cell.dataset.label = name;
        }
      }
    }
  });

  // A refused form comes back at its top, and its first error may be screens below.
  addEventListener("load", () => {
    const field = document.querySelector("#content [aria-invalid=true]");
    if (field?.getBoundingClientRect().bottom > innerHeight) field.scrollIntoView({ block: "center" });
  });

  // The server would carry out a second click only once, but the browser would drop the first reply, and a key with it.
  let sentAt = 0;
  addEventListener("submit", (event) => {
    if (event.defaultPrevented || event.target.getAttribute("method")?.toLowerCase() !== "post") return;
    if (Date.now() - sentAt < 5000) event.preventDefault();
    else sentAt = Date.now();
  });
  addEventListener("pageshow", () => (sentAt = 0));

  let touched = false;
  document.addEventListener("input", () => (touched = true));
  addEventListener("beforeunload", () => (touched = true));

  // Never under the hands of someone who is typing, ticking or selecting.
  addEventListener("load", () => {
    if (!document.querySelector("[data-waiting]")) return;
    const timer = setInterval(() => {
      if (touched || document.hidden || getSelection().toString()) return;
      clearInterval(timer);
      location.reload();
    }, 3000);
  });

  // Unfold writes only the first file's name.
  document.addEventListener("change", ({ target }) => {
    if (!target.matches("[type=file][multiple]")) return;
    const names = [...target.files].map((file) => file.name);
    const box = target.closest("label")?.querySelector("[type=text]");
    if (box) box.value = (names.length > 1 ? `${names.length} files: ` : "") + names.join(", ");
  });
})();
