// The server draws only a few pages at once. Ask again if it was busy, and otherwise say why there is no picture.
document.addEventListener(
  "error",
  async ({ target: image }) => {
    if (!image.matches?.("[data-page-picture]")) return;
    let reason = "The picture could not be loaded.";
    for (let attempt = 1; attempt <= 10 && !image.src.startsWith("blob:"); attempt++) {
      const reply = await fetch(image.src).catch(() => null);
      if (reply?.ok) return void (image.src = URL.createObjectURL(await reply.blob()));
      if (reply?.status === 422) reason = await reply.text();
      if (reply?.status !== 429) break;
      await new Promise((resolve) => setTimeout(resolve, 1000 * attempt));
    }
    image.parentElement.replaceWith(Object.assign(document.createElement("p"), { className: "pl-note warn", textContent: reason }));
  },
  true,
);
