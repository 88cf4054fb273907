// For every page: reloading while a worker is busy, and the names of several chosen files.
(() => {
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
